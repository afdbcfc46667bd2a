// SPDX-License-Identifier: GPL-2.0
/*
 * The functions of math.h that size classes are computed with. The x87's extra
 * precision leaves a result exact where it should be, as for the logarithm of 1024.
 */
#include "runtime.h"

#define LOG2_OF_E	1.44269504088896340736L
#define LOG2_OF_10	3.32192809488736234787L

static long double x87_log2(long double x)
{
	asm("fld1; fxch; fyl2x" : "+t" (x) : : "st(7)");
	return x;
}

static long double x87_floor(long double x)
{
	long double nearest = x;

	asm("frndint" : "+t" (nearest));
	return nearest - (nearest > x);
}

static long double x87_exp2(long double x)
{
	long double whole = x87_floor(x), result = x - whole;

	asm("f2xm1" : "+t" (result));
	result += 1;
	asm("fscale" : "+t" (result) : "u" (whole));
	return result;
}

#define DEFINE(name, value)					\
REPLACEABLE double name(double x) { return value; }		\
REPLACEABLE float name##f(float x) { return name(x); }

DEFINE(ceil, -x87_floor(-x))
DEFINE(exp, x87_exp2(x * LOG2_OF_E))
DEFINE(exp2, x87_exp2(x))
DEFINE(floor, x87_floor(x))
DEFINE(log, x87_log2(x) / LOG2_OF_E)
DEFINE(log10, x87_log2(x) / LOG2_OF_10)
DEFINE(log2, x87_log2(x))
DEFINE(round, x < 0 ? -x87_floor(0.5L - x) : x87_floor(0.5L + x))
DEFINE(sqrt, __builtin_sqrt(x))

REPLACEABLE double pow(double base, double exponent)
{
	long double result = 1, factor = base;
	int whole = exponent;

	if (whole != exponent || whole < 0)
		return base ? x87_exp2(exponent * x87_log2(base)) : 0;
	for (; whole; whole /= 2, factor *= factor)
		if (whole % 2)
			result *= factor;
	return result;
}
