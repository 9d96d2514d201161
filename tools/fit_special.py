"""Print src/rushlight/_devices/special/fits.h: the polynomials and series of the special functions.

Each polynomial is its function's Chebyshev series, cut off where the terms no longer matter.
"""

from collections.abc import Callable, Sequence
from functools import partial

import mpmath as mp

mp.mp.dps = 45
NODES = 56
Function = Callable[[mp.mpf], mp.mpf]


def emit(name: str, powers: Sequence[mp.mpf], center: float = 0, scale: float = 1, kind: str = "double") -> None:
    """Print the polynomial in `(x - center) * scale`."""
    listed = ", ".join(f"{float(each):.{17 if kind == 'double' else 9}g}" for each in powers)
    print(f"constexpr Fit<{kind}, {len(powers)}> {name}{{{center}, {scale}, {{{listed}}}}};")


def fit(name: str, function: Function, low: float, high: float, kind: str = "double") -> None:
    center, radius = (mp.mpf(high) + low) / 2, (mp.mpf(high) - low) / 2
    angles = [mp.pi * (at + 0.5) / NODES for at in range(NODES)]
    values = [function(center + radius * mp.cos(angle)) for angle in angles]
    series = [2 * mp.fdot(values, [mp.cos(order * angle) for angle in angles]) / NODES for order in range(NODES)]
    series[0] /= 2
    tolerance = 2.0 ** (-54 if kind == "double" else -25) * sorted(map(abs, values))[NODES // 8]
    while abs(series[-1]) < tolerance:
        series.pop()
    if len(series) > NODES - 8:
        raise ArithmeticError(f"{name} converges too slowly")
    powers = [mp.mpf(0)] * len(series)
    # The recurrence of the Chebyshev polynomials, on their coefficients. The one of order -1 equals that of order 1.
    before, current = [0, 1], [1]
    for weight in series:
        for at, each in enumerate(current):
            powers[at] += weight * each
        before, current = current, [2 * a - b for a, b in zip([0, *current], [*before, 0, 0], strict=False)]
    emit(name, powers, float(center), float(1 / radius), kind)


def bernoulli_series(name: str, divisor: Callable[[int], mp.mpf], terms: int) -> None:
    emit(name, [mp.bernoulli(n) / divisor(n) for n in range(2, 2 * terms + 1, 2)])


def erfinv_ratio(w: mp.mpf) -> mp.mpf:
    """erfinv(x) / x, where w = -log(1 - x * x)."""
    x = mp.sqrt(-mp.expm1(-w))
    log_rest = -w - mp.log1p(x)
    return mp.findroot(lambda y: mp.log(mp.erfc(y)) - log_rest, mp.sqrt(w)) / x


def scaled_erfc(u: mp.mpf) -> mp.mpf:
    x = 1 / u - 4
    return mp.erfc(x) * mp.exp(x * x) / u


def gamma_transition(order: int, mu: mp.mpf) -> mp.mpf:
    """The terms of the incomplete gamma function's uniform expansion (DLMF 8.12), at x = a * (1 + mu)."""
    eta = mp.sign(mu) * mp.sqrt(2 * (mu - mp.log1p(mu)))
    return (
        1 / mu - 1 / eta,
        1 / eta**3 - 1 / mu**3 - 1 / mu**2 - 1 / (12 * mu),
        -3 / eta**5 + 3 / mu**5 + 5 / mu**4 + 25 / (12 * mu**3) + 1 / (12 * mu**2) + 1 / (288 * mu),
    )[order]


def fit_bessel(order: int) -> None:
    def regular_y(square: mp.mpf) -> mp.mpf:
        x = mp.sqrt(square)
        return (mp.bessely(order, x) - 2 / mp.pi * (mp.log(x) * mp.besselj(order, x) - order / x)) / x**order

    def envelope(inverse_square: mp.mpf) -> mp.mpc:
        x = 1 / mp.sqrt(inverse_square)
        return mp.hankel1(order, x) * mp.expj(mp.pi * (2 * order + 1) / 4 - x) * mp.sqrt(mp.pi * x / 2)

    fit(f"kJ{order}Near", lambda square: mp.besselj(order, mp.sqrt(square)) / mp.sqrt(square) ** order, 0, 25)
    fit(f"kY{order}Near", regular_y, 0, 25)
    fit(f"kWave{order}Level", lambda u: envelope(u).real, 0, 1 / 25)
    fit(f"kWave{order}Drift", lambda u: envelope(u).imag / mp.sqrt(u), 0, 1 / 25)


def fit_modified_bessel(order: int) -> None:
    def regular_i(square: mp.mpf) -> mp.mpf:
        return mp.besseli(order, mp.sqrt(square)) / mp.sqrt(square) ** order

    def regular_k(square: mp.mpf) -> mp.mpf:
        x = mp.sqrt(square)
        return (mp.besselk(order, x) + (-1) ** order * mp.log(x) * mp.besseli(order, x)) * x**order

    # These coefficients are all positive, so the power series loses nothing to cancellation.
    emit(f"kI{order}Near", [1 / (2**order * 4**k * mp.factorial(k) * mp.factorial(k + order)) for k in range(22)])
    fit(f"kI{order}Far", lambda u: mp.besseli(order, 1 / u) * mp.exp(-1 / u) / mp.sqrt(u), 0, 1 / 8)
    fit(f"kK{order}Near", regular_k, 0, 4)
    fit(f"kK{order}Logarithm", lambda square: -((-1) ** order) * regular_i(square), 0, 4)
    fit(f"kK{order}Far", lambda u: mp.besselk(order, 1 / u) * mp.exp(1 / u) / mp.sqrt(u), 0, 1 / 2)


def airy_decay(u: mp.mpf) -> mp.mpf:
    """Ai(x) without its exponential and its power, where u = 1 / (2/3 * x**1.5)."""
    x = mp.cbrt(1.5 / u) ** 2
    return mp.airyai(x) * mp.exp(1 / u) * mp.root(x, 4)


def airy_wave(square: mp.mpf) -> mp.mpc:
    """The amplitude and the shift in phase of Ai(-x), where `square` is that of u."""
    u = mp.sqrt(square)
    x = mp.cbrt(1.5 / u) ** 2
    return mp.mpc(mp.airyai(-x), -mp.airybi(-x)) * mp.expj(mp.pi / 4 - 1 / u) * mp.root(x, 4)


def main() -> None:
    print('// Written by tools/fit_special.py.\n#pragma once\n\n#include "special/fit.h"\n')
    print("namespace rushlight::special {\n")
    bernoulli_series("kStirling", lambda n: n * (n - 1), 8)
    bernoulli_series("kDigammaTail", lambda n: n, 8)
    bernoulli_series("kTrigammaTail", lambda n: 1, 8)
    bernoulli_series("kEulerMaclaurin", mp.factorial, 12)
    fit("kLogGammaAfterOne", lambda a: mp.loggamma(1 + a) / (a * (a - 1)), 0, 1)
    fit("kLogShortfall", lambda mu: (mu - mp.log1p(mu)) / mu**2, -0.4, 0.4)
    for order in range(3):
        fit(f"kGammaTransition{order}", partial(gamma_transition, order), -0.4, 0.4)
    fit("kErfinvFloat", erfinv_ratio, 0, 5, "float")
    fit("kErfinvDouble", erfinv_ratio, 0, 5)
    for name, low, high in ("kErfinvTail", 1.6, 3.5), ("kErfinvFarTail", 3.5, 6.7):
        fit(name, lambda log_w: erfinv_ratio(mp.exp(log_w)) / mp.exp(log_w / 2), low, high)
    fit("kScaledErfc", scaled_erfc, 0, 1 / 4)
    for order in range(2):
        fit_bessel(order)
        fit_modified_bessel(order)
    fit("kAiryLeft", mp.airyai, -4, 0)
    fit("kAiryRight", mp.airyai, 0, 2)
    fit("kAiryDecay", airy_decay, 0, 0.54)
    fit("kAiryAmplitude", lambda square: abs(airy_wave(square)), 0, 0.036)
    fit("kAiryPhase", lambda square: mp.arg(airy_wave(square)) / mp.sqrt(square), 0, 0.036)
    print("\n}  // namespace rushlight::special")


if __name__ == "__main__":
    main()
