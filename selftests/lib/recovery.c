// SPDX-License-Identifier: GPL-2.0
#include "ctl.h"
#include "host.h"
#include "recovery.h"

void load_release(struct load *load)
{
	if (load->cookie)
		sock_close(&load->mover);
}

void expect_service(const struct sock *sock)
{
	struct load load = load_begin(sock);

	load_end(&load);
	load_release(&load);
}

/* The adapter may have kept one buffer for each link that has closed. */
static bool receive_buffers_are_posted(void)
{
	struct listing queues = ctl("srq show");

	for (size_t i = 0; i < queues.count; i++) {
		const char *queue = queues.objects[i];

		if (member(queue, "shared") &&
		    member(queue, "posted") + member(queue, "closed") < member(queue, "buffers"))
			return false;
	}
	return true;
}

void expect_all_returned(long pinned)
{
	if (is_stock(this_side()))
		return;
	wait_until(pinned_pages() <= pinned);
	wait_until(receive_buffers_are_posted());
}
