/* SPDX-License-Identifier: GPL-2.0 */
/* A list of X(value, "name") serves twice: it tells perf and trace-cmd the values of an
 * enum, and it prints them.
 */
#ifndef RDS_TRACE_NAMES_H
#define RDS_TRACE_NAMES_H

#define RDS_DEFINE_NAME(value, name)	TRACE_DEFINE_ENUM(value);
#define RDS_SHOW_NAME(value, name)	{ value, name },

#define rds_show(value, names)	__print_symbolic(value, names(RDS_SHOW_NAME) { -1, "?" })

#endif
