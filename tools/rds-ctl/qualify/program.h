/* SPDX-License-Identifier: GPL-2.0 */
/* Runs other programs. No shell is used, since their arguments hold untrusted names. */
#ifndef QUALIFY_PROGRAM_H
#define QUALIFY_PROGRAM_H

#define PROGRAM_NOT_FOUND 127

/* @output and @errors become its stdout and stderr. Returns its exit status, or -1. */
int program_run(const char * const *argv, int output, int errors);

#endif
