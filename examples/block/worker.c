// SPDX-License-Identifier: MIT
/*
 * One process of the client. In each pass it reads each of its blocks, checks every byte,
 * and writes the next version. A request is repeated until the server has answered it.
 */
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "common.h"
#include "worker.h"

#define OWN_BLOCKS	(BLOCKS / WORKERS)
#define WORDS		(BLOCK_BYTES / sizeof(uint64_t))
#define PAUSE_MS	100
#define MAX_DOUBLINGS	6

/* One buffer of the pool, and the request that uses it. */
struct slot {
	struct block_buffer *buffer;
	int op;			/* 0 when the slot has finished the pass */
	uint32_t block;
	uint64_t id;		/* the id and token of the attempt in flight, or 0 */
	uint64_t cookie;	/* the cookie of that attempt's window */
	int64_t due;		/* that attempt's deadline, or else when to send the next */
	int doublings;		/* how often the deadline has doubled since the last answer */
};

struct worker {
	const struct client *client;
	int number;
	int fd;
	int epoll;
	struct rds_inbox *inbox;
	uint64_t region;
	uint64_t last_id;
	uint32_t next_block;
	int blocks_left;
	int refusal;		/* EAGAIN or ENOBUFS, if the last send met back-pressure */
	const char *last_note;
	uint64_t versions[BLOCKS];	/* the latest versions that the server has reported */
	struct slot slots[DEPTH];
};

#define for_each_slot(s, w) for (struct slot *(s) = (w)->slots; (s) < (w)->slots + DEPTH; (s)++)

static void note(struct worker *w, const char *text)
{
	if (text != w->last_note)
		dprintf(STDERR_FILENO, "worker %d: %s\n", w->number, text);
	w->last_note = text;
}

/* The test data depends on the block, the word and the version. Version 0 is all zeros. */

static uint64_t pattern(uint32_t block, size_t word, uint64_t version)
{
	return htobe64((block * WORDS + word + 1) * version);
}

static void check_and_advance(struct slot *slot, uint64_t version)
{
	for (size_t i = 0; i < WORDS; i++) {
		if (slot->buffer->data[i] != pattern(slot->block, i, version))
			errx(1, "block %u is corrupt", slot->block);
		slot->buffer->data[i] = pattern(slot->block, i, version + 1);
	}
}

/* Attempts */

static void take_next_block(struct worker *w, struct slot *slot)
{
	slot->op = w->next_block < (w->number + 1U) * OWN_BLOCKS ? BLOCK_READ : 0;
	slot->block = w->next_block++;
}

/*
 * Revokes the attempt's window, which must happen before the buffer is touched, however the attempt
 * has ended. Later replies to the attempt are ignored.
 */
static void end_attempt(struct worker *w, struct slot *slot, int pause_ms)
{
	if (rds_window_unbind(w->fd, slot->cookie))
		die("unbind");
	slot->id = 0;
	slot->due = now_ms() + pause_ms;
}

static void retry(struct worker *w, struct slot *slot)
{
	/*
	 * Cancel the request, or attempts would pile up for a silent host. It does no harm if the
	 * request has already been sent.
	 */
	if (rds_cancel(w->fd, slot->id) && errno != EALREADY && errno != ENOENT)
		die("cancel");
	end_attempt(w, slot, PAUSE_MS);
}

/*
 * The deadline doubles each time. If it were fixed, a server that fell behind would only ever see
 * requests whose windows had been revoked.
 */
static void on_deadline(struct worker *w, struct slot *slot)
{
	note(w, "a deadline has passed");
	if (slot->doublings < MAX_DOUBLINGS)
		slot->doublings++;
	retry(w, slot);
}

/*
 * rds_send() could bind the window too. But its EAGAIN could then also mean that no key is free,
 * and epoll cannot wait for that.
 */
static bool bind_window(struct worker *w, struct slot *slot)
{
	struct rds_window window = {
		.region = w->region,
		.offset = (char *)slot->buffer - w->client->pool,
		.length = sizeof(*slot->buffer),
		.flags = slot->op == BLOCK_READ ? RDS_ACCESS_WRITE : RDS_ACCESS_READ,
	};

	if (!rds_window_bind(w->fd, &window)) {
		slot->cookie = window.cookie;
		return true;
	}
	if (errno != EAGAIN && errno != EBUSY && errno != ENODEV)
		die("window");
	note(w, "no window to be had");
	slot->due = now_ms() + PAUSE_MS;
	return false;
}

static void send_request(struct worker *w, struct slot *slot)
{
	uint64_t id = ++w->last_id;
	struct rds_extras extras = { .cookie = slot->cookie, .report = id };
	struct request request = {
		.id = htobe64(id),
		.version = htobe64(w->versions[slot->block]),
		.block = htobe32(slot->block),
		.op = htobe32(slot->op),
	};

	if (!rds_send(w->fd, &w->client->server, &request, sizeof(request), &extras, 0)) {
		slot->id = id;
		slot->due = now_ms() + ((int64_t)w->client->deadline_ms << slot->doublings);
		return;
	}
	if (errno != EAGAIN && errno != ENOBUFS)
		die("send");
	w->refusal = errno;
	note(w, w->refusal == EAGAIN ? "the send buffer is full" : "the server is congested");
	end_attempt(w, slot, 0);
}

/* Events */

static struct slot *find_attempt(struct worker *w, uint64_t id)
{
	for_each_slot(slot, w)
		if (id && slot->id == id)
			return slot;
	return NULL;
}

static void advance(struct worker *w, struct slot *slot, uint64_t result, uint64_t version)
{
	if (version < w->versions[slot->block])
		errx(1, "block %u has lost a write", slot->block);
	w->versions[slot->block] = version;

	if (result == BLOCK_STALE) {
		/* Another write came first. It may be an attempt that we had given up. */
		slot->op = BLOCK_READ;
	} else if (slot->op == BLOCK_READ) {
		check_and_advance(slot, version);
		slot->op = BLOCK_WRITE;
	} else {
		w->blocks_left--;
		take_next_block(w, slot);
	}
}

static void on_reply(struct worker *w, const struct rds_message_event *message)
{
	const struct reply *reply = message->data;
	struct slot *slot;
	uint64_t result;

	if (message->full_length != sizeof(*reply) ||
	    !rds_same_host(&message->from, &w->client->server))
		return;
	slot = find_attempt(w, be64toh(reply->id));
	if (!slot)
		return;
	result = be64toh(reply->result);
	if (result == BLOCK_AGAIN) {
		retry(w, slot);
		return;
	}
	if (result != BLOCK_DONE && result != BLOCK_STALE)
		errx(1, "the server refuses block %u", slot->block);
	end_attempt(w, slot, 0);
	slot->doublings = 0;
	advance(w, slot, result, be64toh(reply->version));
}

/* Success means only that the server's socket has the request, so just a failure needs action. */
static void on_report(struct worker *w, const struct rds_completion_event *report)
{
	struct slot *slot = find_attempt(w, report->token);

	if (!slot || report->status == RDS_RDMA_SUCCESS)
		return;
	note(w, report->status == RDS_RDMA_NO_PORT ? "no server has that port" : "request lost");
	retry(w, slot);
}

static void on_peer(struct worker *w, const struct rds_peer_event *peer)
{
	if (!rds_same_host(&peer->host, &w->client->server))
		return;
	/* A client with a second server would turn to it here. */
	if (!peer->up)
		note(w, "the server's host is down");
	if (!peer->restarted)
		return;
	note(w, "the server's host has restarted");
	/* The requests that the host had received will never be answered. */
	for_each_slot(slot, w)
		if (slot->id)
			retry(w, slot);
}

/* RDS_EVENT_PORTS_CLEAR needs no handler: it wakes us, and every round tries to send. */
static void take_events(struct worker *w)
{
	const struct rds_event *event;

	while ((event = rds_next_event(w->inbox, MSG_DONTWAIT))) {
		if (event->type == RDS_EVENT_MESSAGE)
			on_reply(w, &event->message);
		else if (event->type == RDS_EVENT_COMPLETION)
			on_report(w, &event->completion);
		else if (event->type == RDS_EVENT_PEER)
			on_peer(w, &event->peer);
	}
	if (errno != EAGAIN)
		die("receive");
}

/* The loop */

static void do_what_is_due(struct worker *w)
{
	int64_t now = now_ms();

	w->refusal = 0;
	for_each_slot(slot, w) {
		if (!slot->op || slot->due > now)
			continue;
		if (slot->id)
			on_deadline(w, slot);
		else if (!w->refusal && bind_window(w, slot))
			send_request(w, slot);
	}
}

static void sleep_until_due(struct worker *w)
{
	struct epoll_event event = { .events = EPOLLIN | (w->refusal == EAGAIN ? EPOLLOUT : 0) };
	int64_t now = now_ms(), wait = w->client->deadline_ms;

	/* Under back-pressure, a slot with something to send waits for the socket alone. */
	for_each_slot(slot, w)
		if (slot->op && (slot->id || !w->refusal) && slot->due - now < wait)
			wait = slot->due - now;
	if (epoll_ctl(w->epoll, EPOLL_CTL_MOD, w->fd, &event) ||
	    (epoll_wait(w->epoll, &event, 1, wait > 0 ? wait : 0) < 0 && errno != EINTR))
		die("epoll");
}

static void run_pass(struct worker *w)
{
	w->next_block = w->number * OWN_BLOCKS;
	w->blocks_left = OWN_BLOCKS;
	w->last_note = NULL;
	for_each_slot(slot, w)
		take_next_block(w, slot);
	while (w->blocks_left) {
		do_what_is_due(w);
		sleep_until_due(w);
		take_events(w);
	}
}

/* The socket is this process's alone, so that its death revokes its windows. */
static void open_socket(struct worker *w)
{
	struct rds_options options = { .flags = SOCK_NONBLOCK };
	struct epoll_event event = { .events = EPOLLIN };

	w->fd = rds_open_address(&w->client->local, &options);
	if (w->fd < 0 || rds_watch_ports(w->fd, true) || rds_watch_peers(w->fd, true))
		die("socket");
	if (rds_region_share(w->fd, w->client->pool_fd, w->client->pool_region, &w->region))
		die("sharing the pool");
	w->inbox = rds_inbox_new(w->fd, sizeof(struct reply), DEPTH);
	w->epoll = epoll_create1(0);
	if (!w->inbox || w->epoll < 0 || epoll_ctl(w->epoll, EPOLL_CTL_ADD, w->fd, &event))
		die("events");
}

void run_worker(const struct client *client, int number)
{
	/* A dead worker may have had our port. Replies to it must not match our ids. */
	struct worker w = { client, number, .last_id = (uint64_t)getpid() << 40 };

	for (int i = 0; i < DEPTH; i++)
		w.slots[i].buffer = (struct block_buffer *)client->pool + number * DEPTH + i;
	open_socket(&w);
	for (int done = 0; done < client->passes; done++) {
		run_pass(&w);
		dprintf(STDOUT_FILENO, "worker %d: pass %d verified\n", number, done + 1);
	}
	rds_inbox_free(w.inbox);
}
