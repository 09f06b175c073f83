// SPDX-License-Identifier: GPL-2.0
/* Any bytes, as a TCP stream. lib/host.c has most of the checks. */
#include "lib/sender.h"

void fuzz(const u8 *data, u32 size)
{
	struct outcome calm;

	if (size < sizeof(struct link_setup))
		return;
	calm = receive_stream(data, size, CALM);
	assert(same_outcome(calm, receive_stream(data, size, ROUGH)));
	receive_stream(data, size, STARVED);
}

void make_seeds(void)
{
	add_link_seeds(true);
}
