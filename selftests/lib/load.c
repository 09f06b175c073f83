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
	struct load load = { .stream = stream_on(sock, 8 * KIB), .read_size = BLOCK };

	set_send_limit(sock, MIB);
	if (!is_stock(A) && !is_stock(B)) {
		load.mover = pair_open_beside(sock);
		load.cookie = swap(region_get(&load.mover, pages(BLOCK), BLOCK, 0));
		load.written = pages(BLOCK);
		load.fetched = pages(BLOCK);
	}
	/* Stay one batch ahead of the receiver, so that a fault always finds messages in flight. */
	stream_send(&load.stream, BATCH);
	return load;
}

static void expect_moved(const struct load *load)
{
	int status = transfer_status(&load->mover, 0);

	if (status != RDS_RDMA_SUCCESS)
		fail("a transfer of round %" PRIu64 " has status %d", load->rounds, status);
}

static void write_block(struct load *load)
{
	pattern_fill(load->written, BLOCK, ++load->rounds);
	must(reach_start(&load->mover, WRITE, load->cookie, 0, load->written, BLOCK));
}

static void read_block_back(struct load *load)
{
	expect_moved(load);
	for (size_t at = 0; at < BLOCK; at += load->read_size)
		must(reach_start(&load->mover, READ, load->cookie, at, load->fetched + at,
				 load->read_size));
	for (size_t at = 0; at < BLOCK; at += load->read_size)
		expect_moved(load);
	if (!has_pattern(load->fetched, BLOCK, load->rounds))
		fail("the block of round %" PRIu64 " came back wrong", load->rounds);
	load->verified++;
}

void load_launch(struct load *load)
{
	stream_send(&load->stream, BATCH);
	if (load->cookie)
		write_block(load);
}

void load_land(struct load *load)
{
	if (load->cookie)
		read_block_back(load);
	stream_receive(&load->stream, BATCH);
}

void load_round(struct load *load)
{
	load_launch(load);
	load_land(load);
}

void load_end(struct load *load)
{
	stream_receive(&load->stream, BATCH);
	greet(load->stream.sock);
	if (load->cookie) {
		write_block(load);
		read_block_back(load);
	}
	meet();
}
