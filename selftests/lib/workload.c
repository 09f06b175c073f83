// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <unistd.h>

#include "atomic.h"
#include "link.h"
#include "memory.h"
#include "reach.h"
#include "recovery.h"
#include "workload.h"

#define ADDS_A_ROUND 4

struct workload workload_begin(const struct sock *sock)
{
	struct workload work = {
		.adder = pair_open_beside(sock),
		.word = words(1),
		.old_values = words(ADDS_A_ROUND),
	};

	work.cookie = swap(region_get(&work.adder, work.word, sizeof(*work.word), 0));
	work.load = load_begin(sock);
	return work;
}

void workload_launch(struct workload *work)
{
	load_launch(&work->load);
	for (unsigned int i = 0; i < ADDS_A_ROUND; i++) {
		struct atomic add = atomic_add(work->cookie, &work->old_values[i], 1);

		add.args.flags = RDS_RDMA_SILENT | RDS_RDMA_NOTIFY_ME;
		add.args.user_token = work->adds + i;
		add.text = "";
		must(atomic_start(&work->adder, add));
	}
}

/* Each add must return the number of adds before it, or one was lost, repeated or reordered. */
void workload_land(struct workload *work)
{
	load_land(&work->load);
	for (unsigned int i = 0; i < ADDS_A_ROUND; i++, work->adds++) {
		int status = transfer_status(&work->adder, work->adds);

		if (status != RDS_RDMA_SUCCESS)
			fail("atomic %" PRIu64 " has status %d", work->adds, status);
		if (work->old_values[i] != work->adds)
			fail("atomic %" PRIu64 " found the value %" PRIu64, work->adds,
			     work->old_values[i]);
	}
}

void workload_round(struct workload *work)
{
	workload_launch(work);
	workload_land(work);
}

/* The time-out is doubled, because a route may have to fail or be tested several times. */
bool holds_on_both(bool holds_here, const char *condition, uint64_t since)
{
	if (!holds_here && now_ms() - since > 2 * timeout_ms())
		fail("traffic flowed in vain until %s", condition);
	return swap(holds_here) && holds_here;
}

void workload_during(struct workload *work, bool here, void (*fault)(void))
{
	pid_t child = here ? child_start() : -1;
	bool over = !here;

	if (!child) {
		fault();
		_exit(0);
	}
	workload_until(work, (over = over || child_has_finished(child)));
}

void workload_try_new_key(struct workload *work)
{
	char *region = pages(3 * PAGE);
	uint64_t cookie = swap(region_get(&work->adder, region, 3 * PAGE, 0));

	reach_fill(&work->adder, cookie, 3 * PAGE, this_side());
	if (!reach_finds(&work->adder, cookie, 3 * PAGE, this_side()))
		fail("a new key's memory came back wrong");
	meet();
	if (!has_pattern(region, 3 * PAGE, other_side()))
		fail("a WRITE through a new key went elsewhere");
}

void workload_end(struct workload *work)
{
	uint64_t adds;

	load_end(&work->load);
	adds = swap(work->adds);
	if (*work->word != adds)
		fail("%" PRIu64 " atomics have added %" PRIu64, adds, *work->word);
	if (!has_nothing(work->load.stream.sock) || !has_nothing(&work->load.mover) ||
	    !has_nothing(&work->adder))
		fail("something arrived that was not sent");
	meet();
	load_release(&work->load);
	sock_close(&work->adder);
}
