// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>

#include "cookie.h"
#include "link.h"
#include "load.h"
#include "memory.h"
#include "partner.h"
#include "reach.h"

#define BATCH 10
#define BLOCK (20 * KIB)

struct load load_begin(const struct sock *sock)
{
	struct load load = { .stream = stream_on(sock, 8 * KIB) };

	set_send_limit(sock, MIB);
	if (!is_stock(A) && !is_stock(B)) {
		load.mover = pair_open_beside(sock);
		load.cookie = swap(region_get(&load.mover, pages(BLOCK), BLOCK, 0));
		load.written = pages(BLOCK);
		load.fetched = pages(BLOCK);
	}
	/* One batch stays ahead, so that a break always finds messages under way. */
	stream_send(&load.stream, BATCH);
	return load;
}

static bool moves(const struct load *load, uint64_t direction, char *local)
{
	int status = reach(&load->mover, direction, load->cookie, 0, local, BLOCK);

	if (status != RDS_RDMA_SUCCESS && status != RDS_RDMA_DROPPED)
		fail("a transfer of round %" PRIu64 " has status %d", load->rounds, status);
	return status == RDS_RDMA_SUCCESS;
}

/* Returns false if a transfer was dropped. */
static bool write_and_read_back(struct load *load)
{
	pattern_fill(load->written, BLOCK, ++load->rounds);
	if (!moves(load, WRITE, load->written) || !moves(load, READ, load->fetched))
		return false;
	if (!has_pattern(load->fetched, BLOCK, load->rounds))
		fail("the block of round %" PRIu64 " came back wrong", load->rounds);
	return true;
}

void load_round(struct load *load)
{
	stream_send(&load->stream, BATCH);
	if (load->cookie)
		write_and_read_back(load);
	stream_receive(&load->stream, BATCH);
}

void load_end(struct load *load)
{
	stream_receive(&load->stream, BATCH);
	greet(load->stream.sock);
	wait_until(!load->cookie || write_and_read_back(load));
	meet();
}
