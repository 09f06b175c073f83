/* SPDX-License-Identifier: GPL-2.0 */
/* Reaching the rds module from a program that runs unattended, while it may come and go. */
#ifndef INFO_MODULE_H
#define INFO_MODULE_H

#include <sys/types.h>

int module_open(ino_t *load);

#endif
