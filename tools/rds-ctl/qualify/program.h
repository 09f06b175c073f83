/* SPDX-License-Identifier: GPL-2.0 */
/* Other programs, run without a shell, since their arguments hold names that others chose. */
#ifndef QUALIFY_PROGRAM_H
#define QUALIFY_PROGRAM_H

#define PROGRAM_NOT_FOUND 127

/* @output and @errors become its stdout and stderr. Returns its exit status, or -1. */
int program_run(const char * const *argv, int output, int errors);

#endif
