"""The file that says which job a run was doing, and how far it had safely got."""

import dataclasses
import hashlib
import json
import os
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gpulab.engine.layout import Layout
from gpulab.engine.long_jobs.values import from_json, to_json
from gpulab.engine.request import JobRequest
from gpulab.engine.sinks.drafts import Mark
from gpulab.engine.sinks.files import explained, target_of
from gpulab.engine.sources import Source, fingerprint
from gpulab.engine.sources.handle import user_path
from gpulab.errors import GpuLabError
from gpulab.saving import write_whole
from gpulab.units import GiB, format_size

VERSION = 1
MAX_BYTES = GiB
DRAFT_SUFFIX, CHECKPOINT_SUFFIX = ".gpulab-partial", ".gpulab-checkpoint"

_OPENING = b'{"format": "gpulab checkpoint"'


class JobProgress(NamedTuple):
    """How a job is cut up, and what its first parts have come to."""

    chunk_bytes: int
    """Kept for every part, since another size might round differently."""
    part_frames: int
    done_frames: int = 0
    partial: object = None
    """The summary of the frames that are done."""
    mark: Mark | None = None
    """Their results, in the draft."""


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """One job's checkpoint. It is replaced in one step, so a kill leaves the old or the new."""

    path: Path
    settings: dict[str, str]
    sources: Sequence[Source]
    fingerprints: list[str]

    def load(self) -> JobProgress | None:
        """What an earlier run saved, if any did. One of another job is refused."""
        with explained(self.path):
            if not self.path.exists():
                return None
            saved = self._read()
        if changes := self._setting_changes(saved["settings"]) or self._source_changes(saved):
            raise self._refusal(f"is of another job: {'; '.join(changes)}. Put that back to resume")
        progress = JobProgress(**saved["progress"])
        mark = progress.mark and Mark(*progress.mark)
        return progress._replace(partial=from_json(saved["progress"]["partial"]), mark=mark)

    def save(self, progress: JobProgress) -> None:
        """Blocks until it is on the disk. All that `progress` claims must be there already."""
        body = {
            "settings": self.settings,
            "sources": self.fingerprints,
            "progress": progress._asdict() | {"partial": to_json(progress.partial)},
        }
        head = {"format": "gpulab checkpoint", "version": VERSION, "crc": _crc(body)}
        content = json.dumps(head | body).encode()
        if len(content) > MAX_BYTES:
            raise GpuLabError(
                f"The summary takes {format_size(len(content))}, and a checkpoint holds at most "
                f"{format_size(MAX_BYTES)}. Keep less in it, or leave `resume` out."
            )
        with explained(self.path):
            write_whole(self.path, content, durable=True)

    def remove(self) -> None:
        with explained(self.path):
            self.path.unlink(missing_ok=True)

    def _read(self) -> dict:
        content = b""
        if self.path.is_file() and self.path.stat().st_size <= MAX_BYTES:
            with self.path.open("rb") as file:
                content = _OPENING + file.read() if file.read(len(_OPENING)) == _OPENING else b""
        if not content:
            raise GpuLabError(
                f"{self.path} is not a checkpoint, and one would replace it. Move it away, or "
                "choose another name."
            )
        try:
            saved = json.loads(content)
        except (ValueError, RecursionError):
            saved = {}
        if (version := saved.get("version", VERSION)) != VERSION:
            raise self._refusal(f"has version {version!r}. Resume with the gpulab that wrote it")
        body = {key: saved.get(key) for key in ("settings", "sources", "progress")}
        if saved.get("crc") != _crc(body):
            raise self._refusal("is damaged. Restore it from a copy")
        return saved

    def _setting_changes(self, saved: dict[str, str]) -> list[str]:
        names = ["op"] if saved["op"] != self.settings["op"] else saved | self.settings
        return [
            f"{name} was {saved.get(name)}, and is now {self.settings.get(name)}"
            for name in names
            if saved.get(name, "None") != self.settings.get(name, "None")
        ]

    def _source_changes(self, saved: dict) -> list[str]:
        pairs = zip(self.sources, saved["sources"], self.fingerprints, strict=True)
        return [self._change_in(source) for source, old, new in pairs if old != new]

    def _change_in(self, source: Source) -> str:
        """A fingerprint is of a whole list, so the files' times say which one it was."""
        since = self.path.stat().st_mtime_ns
        files = filter(os.path.exists, source.identities.values())
        newer = next((name for name in files if os.stat(name).st_mtime_ns > since), source.name)
        return f"the source has changed ({newer})"

    def _refusal(self, problem: str) -> GpuLabError:
        return GpuLabError(f"The checkpoint {self.path} {problem}, or delete it to start again.")


def checkpoint_for(
    request: JobRequest,
    resume: object,
    sources: Sequence[Source],
    output: Layout | None,
    device_kind: str,
) -> Checkpoint:
    """Where this job's checkpoint is, and what it must say. Nothing is read from it yet."""
    path = _place(request, resume, sources, output)
    for source in sources:
        source.check_not_replaced_by(path)
    if not path.parent.is_dir():
        what = "output" if output else "checkpoint"
        raise GpuLabError(f"There is no folder {path.parent} for the {what}. Make it first.")
    settings = _settings(request, sources, output) | {"the device": device_kind}
    return Checkpoint(path, settings, sources, [fingerprint(each) for each in sources])


def beside(out: str | os.PathLike[str], suffix: str) -> Path:
    """The path of an output's draft or checkpoint."""
    return Path(f"{target_of(user_path(out))}{suffix}")


def _place(
    request: JobRequest, resume: object, sources: Sequence[Source], output: Layout | None
) -> Path:
    if output is not None:
        if not isinstance(request.out, str | os.PathLike):
            raise GpuLabError(
                "An array does not outlive a killed run, so there would be nothing to resume. "
                'Send the result to a file, as with out="result.npy" (--out result.npy).'
            )
        if resume is not True:
            raise GpuLabError("An output's checkpoint is kept beside it. Use resume=True.")
        return beside(request.out, CHECKPOINT_SUFFIX)
    if isinstance(resume, str | os.PathLike):
        return target_of(user_path(resume))
    # By the op and the first file alone, so that any other change meets this checkpoint.
    first = next(iter(sources[0].identities.values()), sources[0].folder)
    key = os.fsencode(os.path.realpath(first)) if first else fingerprint(sources[0]).encode()
    folder = user_path("~/.gpulab/checkpoints")
    with explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
    name = f"{type(request.op).__name__.lower()}-{hashlib.sha256(key).hexdigest()[:16]}"
    return folder / f"{name}{CHECKPOINT_SUFFIX}"


def _settings(
    request: JobRequest, sources: Sequence[Source], output: Layout | None
) -> dict[str, str]:
    """All that can change a result. Types go by what they mean, so `f4` is `float32`."""
    options, speed = request.options, request.settings
    chosen = "count", "channels", "channel", "hdu", "dataset"
    settings = {name: getattr(options, name) for name in chosen} | {
        "dtype": ", ".join(each.layout.encoding.stored.str for each in sources),
        "offset": options.offset_bytes,
        "the output's type": output and output.encoding.stored.str,
        "chunk_size": speed.chunk_bytes or "auto",
        "block_size": speed.block_size or "auto",
    }
    return request.op._settings() | {name: str(value) for name, value in settings.items()}


def _crc(body: Mapping[str, object]) -> int:
    return zlib.crc32(json.dumps(body).encode())
