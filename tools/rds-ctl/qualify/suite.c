// SPDX-License-Identifier: GPL-2.0
/* Each test runs twice, so that each host has each part. A part runs in a child, so that a call
 * which hangs in a driver still leaves a verdict and an archive. The hosts then swap their
 * outcomes, and print the same lines.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/wait.h"
#include "rds-ctl/finding.h"
#include "control.h"
#include "lane.h"
#include "plan.h"
#include "suite.h"

#define NEEDS_KEYS	0x1
#define BREAKS_LINK	0x2
#define NEEDS_ROOT	0x4
/* The test's transfers must survive a reset, which they do only in the extended protocol. */
#define NEEDS_REPLAY	0x8

static const struct entry {
	const char *topic;
	const char *name;
	void (*active)(struct test *test);
	void (*passive)(struct test *test);
	/* This sets the test's share of the time. */
	unsigned int weight;
	unsigned int flags;
} entries[] = {
	{ "verify", "messages", messages_send, messages_receive, 2, 0 },
	{ "verify", "writes", writes_issue, writes_serve, 4, NEEDS_KEYS },
	{ "verify", "reads", reads_issue, reads_serve, 4, NEEDS_KEYS },
	/* These come before any refusal, after which transfers are slower for a while. */
	{ "timing", "bind", time_binds, NULL, 1, NEEDS_KEYS },
	{ "timing", "round-trip", time_round_trips, echo_messages, 1, 0 },
	{ "timing", "message-stream", time_messages, drain_messages, 1, 0 },
	{ "timing", "write-stream", time_writes, offer_window, 1, NEEDS_KEYS },
	{ "timing", "read-stream", time_reads, offer_window, 1, NEEDS_KEYS },
	{ "verify", "bad-key", bad_key_issue, bad_key_serve, 4, NEEDS_REPLAY | BREAKS_LINK },
	{ "verify", "revoke", revoke_flood, revoke_serve, 5, NEEDS_REPLAY | BREAKS_LINK },
	{ "verify", "resets", resets_send, resets_receive, 4, BREAKS_LINK | NEEDS_ROOT },
};

enum result {
	RESULT_FAILED,
	RESULT_PASSED,
	/* It stopped because the other part had, or because a host was leaving the run. */
	RESULT_ABANDONED,
};

struct outcome {
	enum result result;
	/* After a failure, the detail is the reason. */
	struct summary summary;
};

/* The child writes its outcome here, in shared memory. */
static struct outcome *outcome;

/*
 * These are the test whose outcome on this host is not printed yet, or NULL, and the host that has
 * its active part.
 */
static const struct entry *unreported;
static const struct host *unreported_from;

/* A host that leaves says so before its socket closes, or the other would blame RDS for that. */
static void fail_part(const char *reason)
{
	if (interrupts_seen()) {
		control_leave();
		reason = "interrupted";
	}
	if (interrupts_seen() || control_peer_has_left() || !strcmp(reason, CONTROL_ENDED))
		outcome->result = RESULT_ABANDONED;
	else
		outcome->result = RESULT_FAILED;
	snprintf(outcome->summary.detail, sizeof(outcome->summary.detail), "%s", reason);
}

static noreturn void exit_failed(const char *reason)
{
	fail_part(reason);
	_exit(EXIT_FAILURE);
}

static noreturn void be_part(const struct entry *entry, bool active, uint64_t time)
{
	void (*part)(struct test *test) = active ? entry->active : entry->passive;
	struct test test = { .active = active, .summary = &outcome->summary };

	on_death(exit_failed);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	test_open(&test, time);
	if (part)
		part(&test);
	test_close(&test);
	outcome->result = RESULT_PASSED;
	_exit(EXIT_SUCCESS);
}

static void run_part(const struct entry *entry, bool active, uint64_t time)
{
	int pidfd, status;
	pid_t pid;

	*outcome = (struct outcome){ .summary.value = "passed" };
	pid = fork();
	if (!pid)
		be_part(entry, active, time);
	pidfd = pid < 0 ? -1 : syscall(SYS_pidfd_open, pid, 0);
	if (pidfd < 0)
		die("cannot start a test: %m");

	/* The wait has a deadline, since a child that is stuck in the kernel cannot be reaped. */
	if (!wait_for(pidfd, POLLIN, deadline_after(time + 3 * plan.step_timeout))) {
		fail_part("the test hung, and was killed");
		kill(pid, SIGKILL);
	} else if (waitpid(pid, &status, 0) == pid && WIFSIGNALED(status)) {
		fail_part(strsignal(WTERMSIG(status)));
	}
	close(pidfd);
}

static struct outcome swap_outcomes(const struct outcome *ours)
{
	struct outcome theirs;

	control_end_test();
	theirs.result = control_swap(ours->result);
	control_swap_string(ours->summary.value, theirs.summary.value,
			    sizeof(theirs.summary.value));
	control_swap_string(ours->summary.detail, theirs.summary.detail,
			    sizeof(theirs.summary.detail));
	return theirs;
}

static void print_failure(const struct entry *entry, const struct host *from,
			  const struct host *on, const char *reason)
{
	struct finding finding = finding_new(entry->topic, entry->name, "failed", "from %s",
					     address_name(&from->address));

	finding_blame(&finding, LEVEL_PROBLEM, "on %s: %s", address_name(&on->address), reason);
	finding_print(&finding);
}

/* Returns whether both parts passed. The first of @hosts has the active one. */
static bool print_outcomes(const struct entry *entry, const struct host *hosts[2],
			   const struct outcome outcomes[2])
{
	struct address_text from = address_format(&hosts[0]->address);
	struct finding finding;

	if (outcomes[0].result == RESULT_PASSED && outcomes[1].result == RESULT_PASSED) {
		finding = finding_new(entry->topic, entry->name, outcomes[0].summary.value,
				      "from %s: %s", from.text, outcomes[0].summary.detail);
		finding_print(&finding);
		return true;
	}
	for (int i = 0; i < 2; i++)
		if (outcomes[i].result == RESULT_FAILED)
			print_failure(entry, hosts[0], hosts[i], outcomes[i].summary.detail);
	return false;
}

static bool run_test(const struct entry *entry, bool active, uint64_t time)
{
	const struct host *hosts[2];
	struct outcome outcomes[2];

	run_part(entry, active, time);
	hosts[!active] = &plan.here;
	hosts[active] = &plan.peer;
	outcomes[!active] = *outcome;
	unreported = entry;
	unreported_from = hosts[0];
	outcomes[active] = swap_outcomes(&outcomes[!active]);
	unreported = NULL;
	return print_outcomes(entry, hosts, outcomes);
}

void suite_end_early(struct tally *tally)
{
	struct finding finding;

	if (!unreported)
		return;
	if (outcome->result == RESULT_FAILED) {
		print_failure(unreported, unreported_from, &plan.here, outcome->summary.detail);
		tally->failed++;
		return;
	}
	finding = finding_new(unreported->topic, unreported->name, "incomplete", "from %s",
			      address_name(&unreported_from->address));
	finding_blame(&finding, LEVEL_WARNING, "on %s: %s", address_name(&plan.here.address),
		      outcome->result == RESULT_PASSED ? "its part passed" :
							 outcome->summary.detail);
	finding_print(&finding);
}

/* Returns NULL if the test can run. Both hosts come to the same answer. */
static const char *find_obstacle(const struct entry *entry, const struct tally *tally)
{
	if (tally->failed && !tally->passed)
		return "it needs messages to work";
	if (entry->flags && (plan.here.stock || plan.peer.stock))
		return "it needs our modules on both hosts";
	if (entry->flags & NEEDS_REPLAY && !lane_is_extended())
		return "it needs the extended protocol: set net.rds.extensions to 1 on both hosts";
	if (entry->flags & NEEDS_ROOT && !(plan.here.root && plan.peer.root))
		return "it needs root on both hosts";
	if (entry->flags & BREAKS_LINK && !plan.tos_given && lane_is_shared())
		return "it breaks the link, and another program has begun to use the lane";
	return NULL;
}

static void run_entry(const struct entry *entry, uint64_t time, struct tally *tally)
{
	const char *obstacle = find_obstacle(entry, tally);
	struct finding finding;

	if (obstacle) {
		finding = finding_new(entry->topic, entry->name, "skipped", "in both directions");
		finding_blame(&finding, LEVEL_WARNING, "%s", obstacle);
		finding_print(&finding);
		tally->skipped += 2;
		return;
	}
	for (int turn = 0; turn < 2; turn++) {
		if (run_test(entry, plan.leads != turn, time))
			tally->passed++;
		else
			tally->failed++;
	}
}

/* The tests' sockets keep to their transport, but another port can stand in for the tested one. */
static void judge_route(uint64_t moves_before, struct tally *tally)
{
	struct finding finding;

	if (control_least(lane_count_moves() == moves_before || !lane_has_other_route()))
		return;
	finding = finding_new("lane", "route", "moved", "some tests may have used another port");
	finding_blame(&finding, LEVEL_WARNING, "`rds-ctl peer` says why traffic moved");
	finding_print(&finding);
	tally->skipped++;
}

void suite_run(struct tally *tally)
{
	bool has_routes = !plan.here.stock && !plan.peer.stock;
	uint64_t moves = has_routes ? lane_count_moves() : 0;
	unsigned int total = 0, done = 0;

	outcome = mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	if (outcome == MAP_FAILED)
		die("cannot map memory: %m");
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		total += entries[i].weight;

	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		notice("test %zu of %zu, %s; about %" PRIu64 " s to go", i + 1, ARRAY_SIZE(entries),
		       entries[i].name, plan.time / total * (total - done) / SEC + 1);
		run_entry(&entries[i], plan.time / total * entries[i].weight / 2, tally);
		done += entries[i].weight;
	}
	if (has_routes)
		judge_route(moves, tally);
}
