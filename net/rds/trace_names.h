/* SPDX-License-Identifier: GPL-2.0 */
/* Helpers for naming an enum's values in tracepoints. One list of X(value, "name") entries is used
 * twice: with RDS_DEFINE_NAME to export the values to perf and trace-cmd, and with rds_show() to
 * print the names.
 */
#ifndef RDS_TRACE_NAMES_H
#define RDS_TRACE_NAMES_H

#define RDS_DEFINE_NAME(value, name)	TRACE_DEFINE_ENUM(value);
#define RDS_SHOW_NAME(value, name)	{ value, name },

#define rds_show(value, names)	__print_symbolic(value, names(RDS_SHOW_NAME) { -1, "?" })

#endif
