// SPDX-License-Identifier: GPL-2.0
/* Feeds arbitrary bytes to the TCP receiver, as a stream. Benign stress must not change the
 * outcome, and failed allocations must leak nothing. lib/host.c has the other checks.
 */
#include "lib/sender.h"

void fuzz(const u8 *data, u32 size)
{
	struct outcome baseline;

	if (size < sizeof(struct link_setup))
		return;
	baseline = receive_stream(data, size, STRESS_NONE);
	assert(same_outcome(baseline, receive_stream(data, size, STRESS_BENIGN)));
	receive_stream(data, size, STRESS_NO_MEMORY);
}

void make_seeds(void)
{
	add_link_seeds(true);
}
