/* SPDX-License-Identifier: GPL-2.0 */
/* Lets one process act as several users in turn. */
#ifndef LIB_IDENTITY_H
#define LIB_IDENTITY_H

#include <unistd.h>

#include "case.h"

#define ROOT 0
#define ONE_USER 1000
#define OTHER_USER 1001

/* Any @user but root has no capabilities. Root stays the saved ID, so that we can switch again. */
static inline void act_as(uid_t user)
{
	must(setresuid(ROOT, ROOT, ROOT));
	must(setresuid(user, user, ROOT));
}

#endif
