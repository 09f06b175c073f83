// SPDX-License-Identifier: GPL-2.0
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

void expect_unpinned(long before)
{
	if (!is_stock(this_side()))
		wait_until(pinned_pages() <= before);
}
