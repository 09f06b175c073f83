/* SPDX-License-Identifier: GPL-2.0 */
/* Gives Linux 6.1 the spellings of 6.12. No other file checks the version. */
#ifndef RDS_COMPAT_H
#define RDS_COMPAT_H

#include <linux/version.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 12, 0)
#include <asm/unaligned.h>
#else
#include <linux/unaligned.h>
#endif

/* Older kernels need an empty last entry, which newer ones refuse. */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 6, 0)
#define RDS_SYSCTL_END {}
#else
#define RDS_SYSCTL_END
#endif

#endif
