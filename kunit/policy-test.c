// SPDX-License-Identifier: GPL-2.0
/* What tells the policies apart: which block each one picks from the same heap. */
#include "script.h"

#define FRONT	KALLOC_SPLIT_FRONT

/*
 * Five holes that could hold 200 bytes, and one that could not. The 400 is the
 * lowest, the 208 the smallest, the 600 was freed last, the 240 was freed last
 * of those up to 256, and the last search ended just before the 504.
 */
static const struct kt_step holes[] = {
	{ 'a', 100 }, { 'u', 12 }, { 'b', 396 }, { 'v', 12 }, { 'c', 204 }, { 'w', 12 },
	{ 'd', 596 }, { 'x', 12 }, { 'e', 236 }, { 'y', 12 }, { 'f', 500 },
	{ 'z', SZ_64K - 16 - 2136 - 4 },
	{ 'y', 0 }, { 'y', 12 },
	{ 'f', 0 }, { 'c', 0 }, { 'b', 0 }, { 'e', 0 }, { 'd', 0 },
	{ 'a', 0, "_104 u16 _400 v16 _208 w16 _600 x16 _240 y16 _504 z63384" },
	{}
};

static const struct kt_step four[] = {
	{ 'a', 100 }, { 'b', 100 }, { 'c', 100 }, { 'd', 100, "a104 b104 c104 d104 _" },
	{}
};

static const struct kt_script scripts[] = {
	{ "implicit-first", "implicit-first", FRONT, holes, {
		{ 'n', 180, "_104 u16 n184 _216 v16 _208 w16 _600 x16 _240 y16 _504 z63384" },
	} },
	{ "implicit-next", "implicit-next", FRONT, holes, {
		{ 'n', 180, "_104 u16 _400 v16 _208 w16 _600 x16 _240 y16 n184 _320 z63384" },
	} },
	{ "implicit-best", "implicit-best", FRONT, holes, {
		{ 'n', 180, "_104 u16 _400 v16 n184 _24 w16 _600 x16 _240 y16 _504 z63384" },
	} },
	{ "explicit-lifo", "explicit-lifo", FRONT, holes, {
		{ 'n', 180, "_104 u16 _400 v16 _208 w16 n184 _416 x16 _240 y16 _504 z63384" },
	} },
	{ "explicit-address", "explicit-address", FRONT, holes, {
		{ 'n', 180, "_104 u16 n184 _216 v16 _208 w16 _600 x16 _240 y16 _504 z63384" },
	} },
	{ "explicit-best", "explicit-best", FRONT, holes, {
		{ 'n', 180, "_104 u16 _400 v16 n184 _24 w16 _600 x16 _240 y16 _504 z63384" },
	} },
	{ "segregated-pow2", "segregated-pow2", FRONT, holes, {
		{ 'n', 180, "_104 u16 _400 v16 _208 w16 _600 x16 n184 _56 y16 _504 z63384" },
	} },
	{ "segregated", "segregated", FRONT, holes, {
		{ 'n', 180, "_104 u16 _400 v16 n184 _24 w16 _600 x16 _240 y16 _504 z63384" },
	} },

	{ "next fit wraps round", "implicit-next", FRONT, four, {
		{ 'a', 0 },
		{ 'z', SZ_64K - 16 - 416 - 4, "_104 b104 c104 d104 z65104" },
		{ 'c', 0 },
		{ 'e', 100, "e104 b104 _104 d104 z65104" },
	} },
	{ "the rover's block merges into the one before", "implicit-next", FRONT, four, {
		{ 'a', 0 }, { 'c', 0 },
		{ 'd', 0, "_104 b104 _" },
		{ 'e', 20, "_104 b104 e24 _" },
	} },
	{ "the block before grows over the rover's", "implicit-next", FRONT, four, {
		{ 'z', 2000 }, { 'z', 0 }, { 'a', 0 }, { 'd', 0 },
		{ 'c', 300, "_104 b104 c304 _" },
		{ 'e', 20, "_104 b104 c304 e24 _" },
	} },
	{ "the rover's block slides back", "implicit-next", FRONT, four, {
		{ 'z', SZ_64K - 16 - 416 - 4 },
		{ 'd', 0 }, { 'd', 100 }, { 'a', 0 }, { 'c', 0 },
		{ 'd', 156, "_104 b104 d160 _48 z65104" },
		{ 'e', 20, "_104 b104 d160 e24 _24 z65104" },
	} },
	{ "the rover's chunk is given back", "implicit-next", FRONT, four, {
		{ 'b', 0 },
		{ 'e', 99996, "a104 _104 c104 d104 _ | e100000 _" },
		{ 'e', 0 },
		{ KT_TRIM, 0, "a104 _104 c104 d104 _" },
		{ 'g', 20, "a104 g24 _80 c104 d104 _" },
	} },

	{ "bump never goes back", "bump", 0, NULL, {
		{ 'a', 1, "a16" },
		{ 'b', 96, "a16 b104" },
		{ 'b', 0, "a16 #104" },
		{ 'c', 96, "a16 #104 c104" },
		{ 'd', 8, "a16 #104 c104 #24 d16", 128 },
	} },
	{ "bump grows its newest block alone", "bump", 0, NULL, {
		{ 'a', 96 }, { 'b', 96 },
		{ 'b', 200, "a104 b208" },
		{ 'b', 8, "a104 b208" },
		{ 'a', 104, "#104 b208 a112" },
	} },

	{ "simple-segregated neither splits nor merges", "simple-segregated", 0, NULL, {
		{ 'a', 600, "a1032 _1032 _1032" },
		{ 'b', 1024, "a1032 _1032 b1032" },
		{ 'a', 0 },
		{ 'b', 0, "_1032x3" },
		{ 'c', 1025, "_1032x3 c2056" },
		{ 'd', 64, "_1032x3 c2056 d72 _72x55" },
		{ 'e', 513, "_1032 _1032 e1032 c2056 d72 _72x55" },
	} },

	{ "buddy halves and rejoins", "buddy", 0, NULL, {
		{ 'a', SZ_8K - 8, "a8192 _8192 _16384 _32768" },
		{ 'b', 3000, "a8192 b4096 _4096 _16384 _32768" },
		{ 'c', SZ_8K - 7, "a8192 b4096 _4096 c16384 _32768" },
		{ 'a', 0, "_8192 b4096 _4096 c16384 _32768" },
		{ 'b', 0, "_16384 c16384 _32768" },
		{ 'c', 0, "_65536" },
	} },
	{ "buddy joins no mere neighbours", "buddy", 0, NULL, {
		{ 'a', 9000 }, { 'b', 9000 }, { 'c', 9000 }, { 'd', 9000 },
		{ 'b', 0 },
		{ 'c', 0, "a16384 _16384 _16384 d16384" },
		{ 'd', 0, "a16384 _16384 _32768" },
	} },
};

KUNIT_ARRAY_PARAM_DESC(scripts, scripts, name);

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(kt_follows_script, scripts_gen_params),
	{}
};

KT_SUITE(policy, cases);
