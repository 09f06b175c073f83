/* SPDX-License-Identifier: GPL-2.0 */
/* One attribute of a record, as a cell of a table and as a member of a JSON object. */
#ifndef RDS_CTL_COLUMN_H
#define RDS_CTL_COLUMN_H

#include "peer.h"

enum kind {
	KIND_NAME,
	KIND_ADDRESS,
	KIND_NUMBER,
	KIND_SIZE,	/* absent: no limit */
	KIND_USER,
	KIND_PRESENT,	/* true if the attribute is there */
	KIND_ABSENT,	/* true if it is not */
	KIND_ACCESS,
	KIND_PEERS,
};

/* An array of them ends with one that has no key. */
struct column {
	/* In capitals, it is also the heading. */
	const char *key;
	int type;
	enum kind kind;
	/* If set, the column applies only to records that have this attribute. */
	int needs;
	/* Rows are sorted by these columns, from the left. */
	bool sorts;
};

struct cell {
	char text[RDS_ZONE_MAX_PEERS * sizeof(struct peer_text)];
};

bool column_is_numeric(const struct column *column);
int column_compare(const struct column *column, const struct nlmsghdr *a,
		   const struct nlmsghdr *b);
void column_format(const struct column *column, const struct nlmsghdr *record, struct cell *cell);
void column_print_json(const struct column *column, const struct nlmsghdr *record);

#endif
