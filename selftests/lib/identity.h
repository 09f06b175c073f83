/* SPDX-License-Identifier: GPL-2.0 */
/* One process that plays several users. */
#ifndef LIB_IDENTITY_H
#define LIB_IDENTITY_H

#include <unistd.h>

#include "case.h"

#define ROOT 0
#define ONE_USER 1000
#define OTHER_USER 1001

/* Root stays the saved user, so that there is a way back. */
static inline void act_as(uid_t user)
{
	must(setresuid(ROOT, ROOT, ROOT));
	must(setresuid(user, user, ROOT));
}

#endif
