// SPDX-License-Identifier: GPL-2.0
/* Any bytes, as the frames of an RDMA link. lib/host.c has most of the checks. */
#include "lib/sender.h"

void fuzz(const u8 *data, u32 size)
{
	struct outcome calm;

	if (size < sizeof(struct link_setup))
		return;
	calm = receive_frames(data, size, CALM);
	assert(same_outcome(calm, receive_frames(data, size, ROUGH)));
	receive_frames(data, size, STARVED);
}

void make_seeds(void)
{
	add_link_seeds(false);
}
