"""`cupyx.scipy.special`. Most of its functions are ufuncs, each one kernel."""

import scipy.special

from gpulab.cupy._core import kinds
from gpulab.cupy._core.ufuncs import ufunc as _ufunc
from gpulab.cupy._front import forward_on_gpu
from gpulab.cupyx.scipy._deriving import LaunchRule, derive, inexact, like

_LOOPS = {
    "f->f d->d": "ellipk ellipkm1 entr erfcinv erfinv exp1 expi ndtri",
    "e->d f->f d->d": "erf erfc erfcx expit log_expit log_ndtr logit ndtr",
    "l->d e->d f->f d->d": "gammaln",
    "l->d L->d e->d f->f d->d": """cbrt cosdg cosm1 cotdg exp10 exp2 gammasgn i0 i0e i1 i1e j0 j1
        k0 k0e k1 k1e sindg tandg y0 y1 zetac""",
    "l->d e->d f->f d->d F->F D->D": "expm1 exprel gamma log1p loggamma psi rgamma",
    "e->e f->f d->d F->F D->D": "sinc",
    "f->ff d->dd F->FF D->DD": "shichi sici",
    "ff->f dd->d": """binom chdtr chdtrc chdtri ellipeinc ellipkinc expn gammainc gammaincc
        gammainccinv gammaincinv huber kl_div pdtr pdtrc poch pseudo_huber rel_entr zeta""",
    "ee->f ff->f dd->d": "boxcox boxcox1p inv_boxcox inv_boxcox1p",
    "ld->d ff->f dd->d": "pdtri",
    "id->d dd->d": "yn",
    "ll->d LL->d ee->d ff->f dd->d": "beta betaln",
    "ee->d ll->d LL->d ff->f dd->d FF->F DD->D": "xlog1py xlogy",
    "ff->ffff dd->dddd": "ellipj",
    "fff->f ddd->d": "betainc betaincinv fdtr fdtrc fdtri gdtr gdtrc lpmv wright_bessel",
    "fff->f dld->d ddd->d": "bdtr bdtrc bdtri",
    "lld->d fff->f ddd->d": "nbdtr nbdtrc nbdtri",
    "lll->d LLL->d eee->d fff->f ddd->d": "radian",
}
"""The types that each ufunc takes and gives. The first loop that fits is used."""

_TABLE = [
    (
        LaunchRule(kinds.REDUCTION.launching(kernels=5), like("x", inexact), "x"),
        "softmax log_softmax",
    ),
    (LaunchRule(kinds.REDUCTION.launching(kernels=8), on_device="a b"), "logsumexp"),
    (LaunchRule(kinds.ELEMENTWISE, like("z", lambda _: complex), "z"), "lambertw"),
    (LaunchRule(kinds.ELEMENTWISE), "multigammaln polygamma sph_harm_y spherical_yn"),
]

_FUNCTIONS = derive(scipy.special, _TABLE) | {
    name: _ufunc(f"cupyx_scipy_special_{name}", getattr(scipy.special, name), loops.split())
    for loops, names in _LOOPS.items()
    for name in names.split()
}
_FUNCTIONS["digamma"] = _FUNCTIONS["psi"]
globals().update(_FUNCTIONS)
__all__ = [*_FUNCTIONS]
forward_on_gpu(__name__)
