import numpy as np
import pytest

from gpulab.experiments.spectrogram import CHUNKS, ChunkedFft, recording


@pytest.mark.parametrize("fft_size", [32, 512])
def test_the_right_program_gives_numpys_spectra(fft_size):
    frames = np.frombuffer(recording(), ">f4").reshape(-1, fft_size)
    spectra = ChunkedFft(fft_size).spectra(recording())
    np.testing.assert_allclose(spectra, np.fft.rfft(frames.astype(float)), atol=1e-3)


@pytest.mark.parametrize("padded", [True, False])
@pytest.mark.parametrize("batch_from_bytes", [False, True])
def test_cufft_goes_wrong_in_the_same_way(gpu, batch_from_bytes, padded):
    import cupy
    from cupy.cuda import cufft

    fft = ChunkedFft(batch_from_bytes=batch_from_bytes, padded=padded)
    # It is all one allocation, so the overruns harm nothing.
    memory = cupy.asarray(fft.upload(recording()))
    plan = cufft.Plan1d(fft.fft_size, cufft.CUFFT_R2C, fft.batch)
    for chunk in range(CHUNKS):
        buffer = memory[chunk * fft.buffer_floats :]
        plan.fft(buffer, buffer, cufft.CUFFT_FORWARD)
    got, expected = fft.download(memory.get()), fft.spectra(recording())
    both = np.isfinite(got) & np.isfinite(expected)
    assert both.mean() > 0.9
    scale = np.abs(np.nan_to_num(expected)).max(axis=1, keepdims=True)
    assert (np.abs(got - expected) <= 1e-3 * scale)[both].all()
