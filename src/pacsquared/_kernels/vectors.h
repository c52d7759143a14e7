/* Vectors of the processor's width, of floats if SINGLE is defined and otherwise of doubles.
 *
 * No sum ever runs across rows, and every lane takes the same steps. So a row's answer is the same
 * to the last bit, whichever rows are beside it.
 */

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT
#endif
#define INLINE static inline __attribute__((always_inline))
#define EACH(i, count) for (int64_t i = 0; i < (count); i++)
#define UNROLLED(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++)

#ifdef __AVX2__
#define BYTES 32
#else
#define BYTES 16
#endif

#ifdef SINGLE
typedef float real;
typedef int32_t whole;
#define SQRT __builtin_sqrtf
enum { MANTISSA = 23, BIAS = 127, EXP_TERMS = 7, EXP_REACH = 80 };
#else
typedef double real;
typedef int64_t whole;
#define SQRT __builtin_sqrt
enum { MANTISSA = 52, BIAS = 1023, EXP_TERMS = 13, EXP_REACH = 705 };
#endif

enum { LANES = BYTES / sizeof(real) };
typedef real vector __attribute__((vector_size(BYTES), aligned(sizeof(real)), may_alias));
typedef whole mask __attribute__((vector_size(BYTES), aligned(sizeof(real)), may_alias));

INLINE int64_t fewer(int64_t a, int64_t b) { return a < b ? a : b; }
INLINE vector all(real x) { return x - (vector){0}; }
INLINE mask either(mask m, mask a, mask b) { return (m & a) | (~m & b); }
#define where(m, a, b) ((vector)either((mask)(m), (mask)(a), (mask)(b)))

/* These two pass on a NaN in x. */
INLINE vector at_least(vector x, vector limit) { return where(x < limit, limit, x); }
INLINE vector at_most(vector x, vector limit) { return where(x > limit, limit, x); }
INLINE vector size_of(vector x) { return (vector)((mask)x & ~(mask)all(-0.0)); }

INLINE vector root(vector x) {
    UNROLLED(i, LANES) x[i] = SQRT(x[i]);
    return x;
}

INLINE int any(mask m) {
    whole found = 0;
    UNROLLED(i, LANES) found |= m[i];
    return found != 0;
}

/* A vector of numbers, of which only so many may be left. */
INLINE vector loaded(const real *x, int64_t left) {
    if (left >= LANES) return *(const vector *)x;
    vector some;
    UNROLLED(i, LANES) some[i] = x[fewer(i, left - 1)];
    return some;
}

INLINE void store(vector x, real *to, int64_t left) {
    if (left >= LANES) *(vector *)to = x;
    else memcpy(to, &x, left * sizeof *to);
}

/* Added to a number, this leaves the nearest whole number in the last bits of the sum. */
#define ROUNDING ((real)(3LL << (MANTISSA - 1)))

/* exp(x) for x up to EXP_REACH, as a power of two times Taylor's series; 0 below -EXP_REACH. */
INLINE vector exponential(vector x) {
    static const real terms[] = {
        1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320, 1. / 362880,
        1. / 3628800, 1. / 39916800, 1. / 479001600,
    };
    vector rounded = x * (real)1.4426950408889634 + ROUNDING, twos = rounded - ROUNDING;
    vector rest = x - twos * (real)0.693359375 + twos * (real)2.1219444005469058e-4;
    /* Even and odd terms apart, so that the processor can work on both at once. */
    vector square = rest * rest, even = all(terms[EXP_TERMS - 1]), odd = all(terms[EXP_TERMS - 2]);
    UNROLLED(k, EXP_TERMS / 2) even = even * square + terms[EXP_TERMS - 3 - 2 * k];
    UNROLLED(k, EXP_TERMS / 2 - 1) odd = odd * square + terms[EXP_TERMS - 4 - 2 * k];
    mask power = ((mask)rounded + BIAS) << MANTISSA;
    return (vector)((mask)((even + odd * rest) * (vector)power) & ~(mask)(x < (real)-EXP_REACH));
}

#ifndef SINGLE
/* log(x) for finite x, which counts as at least 1e-300: a power of two, and a series for the rest. */
INLINE vector logarithm(vector x) {
    typedef uint64_t bits __attribute__((vector_size(BYTES)));
    x = at_least(x, all(1e-300));
    const bits twos = (bits)(x * 1.4142135623730951) >> MANTISSA;
    const vector rest = (vector)((bits)x - ((twos - BIAS) << MANTISSA));
    const vector s = (rest - 1) / (rest + 1), square = s * s, fourth = square * square;
    vector even = all(2. / 17), odd = all(2. / 19);
    UNROLLED(k, 4) even = even * fourth + 2. / (13 - 4 * k), odd = odd * fourth + 2. / (15 - 4 * k);
    const vector power = (vector)(twos + (bits)all(ROUNDING)) - (ROUNDING + BIAS);
    return power * 0.6931471805599453 + s * (even + odd * square) + (x - x);
}
#endif
