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
		load_renew_keys(&load);
		load.written = pages(BLOCK);
		load.fetched = pages(BLOCK);
	}
	/* One batch stays ahead, so that a break always finds messages under way. */
	stream_send(&load.stream, BATCH);
	return load;
}

void load_renew_keys(struct load *load)
{
	meet();
	load->cookie = swap(region_get(&load->mover, pages(BLOCK), BLOCK, 0));
	load->keys_may_die = false;
}

static bool has_moved(const struct load *load)
{
	int status = transfer_status(&load->mover, 0);

	if (status != RDS_RDMA_SUCCESS && status != RDS_RDMA_DROPPED &&
	    !(load->keys_may_die && is_refusal(status)))
		fail("a transfer of round %" PRIu64 " has status %d", load->rounds, status);
	return status == RDS_RDMA_SUCCESS;
}

static void write_block(struct load *load)
{
	pattern_fill(load->written, BLOCK, ++load->rounds);
	must(reach_start(&load->mover, WRITE, load->cookie, 0, load->written, BLOCK));
}

/* Returns false if a transfer was dropped. */
static bool read_block_back(struct load *load)
{
	bool whole = true;

	if (!has_moved(load))
		return false;
	for (size_t at = 0; at < BLOCK; at += load->read_size)
		must(reach_start(&load->mover, READ, load->cookie, at, load->fetched + at,
				 load->read_size));
	for (size_t at = 0; at < BLOCK; at += load->read_size)
		whole &= has_moved(load);
	if (!whole)
		return false;
	if (!has_pattern(load->fetched, BLOCK, load->rounds))
		fail("the block of round %" PRIu64 " came back wrong", load->rounds);
	load->verified++;
	return true;
}

static bool write_and_read_back(struct load *load)
{
	write_block(load);
	return read_block_back(load);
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
	wait_until(!load->cookie || write_and_read_back(load));
	meet();
}
