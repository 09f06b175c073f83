// SPDX-License-Identifier: GPL-2.0
/*
 * The classic protocol has each side send one "go" byte of any value, and then
 * nothing: a classic passive side stops on any further byte, while a classic
 * active side never reads again. Two copies of this program use that to
 * recognise each other without risk:
 *
 *	active			passive
 *	GO_OFFER	->
 *			<-	GO_ACCEPT, greeting
 *	greeting	->
 *
 * A classic side may send one of these go bytes by chance, but no greeting.
 * That costs a wait, and the run goes on in the classic way.
 *
 * Extended peers then report their milestones, or FAILURE and its reason. That
 * lets both account for every request and exit with the same verdict.
 */
#include <stdio.h>
#include <string.h>

#include "common/util.h"
#include "common/wait.h"
#include "control.h"
#include "options.h"
#include "peer.h"

#define GO_PLAIN	0x00
#define GO_OFFER	0xd7
#define GO_ACCEPT	0x9c
#define FAILURE		0xff

#define GREETING_MAGIC	"rds-stress ext1"
#define GREETING_QUICK	0x01
#define GREETING_WAIT	(5 * SEC)

struct greeting {
	char magic[sizeof(GREETING_MAGIC) - 1];
	uint8_t flags;		/* unknown bits are ignored */
};

struct peer peer;

static void write_byte(uint8_t byte)
{
	control_write(&byte, 1);
}

static uint8_t read_byte(const char *what)
{
	uint8_t byte;

	control_read(&byte, 1, what);
	return byte;
}

static void send_greeting(void)
{
	struct greeting greeting = {
		.magic = GREETING_MAGIC,
		.flags = options.quick ? GREETING_QUICK : 0,
	};

	control_write(&greeting, sizeof(greeting));
}

static void await_greeting(void)
{
	struct greeting greeting;

	if (!control_wait(clock_now() + GREETING_WAIT) ||
	    control_peek() != GREETING_MAGIC[0])
		return;
	control_read(&greeting, sizeof(greeting), "its greeting");
	if (memcmp(greeting.magic, GREETING_MAGIC, sizeof(greeting.magic)))
		die("the peer's greeting is not that of rds-stress");
	peer.extended = true;
	peer.quick = options.quick || greeting.flags & GREETING_QUICK;
}

static void offer_go(void)
{
	write_byte(GO_OFFER);
	if (read_byte("its go byte") == GO_ACCEPT)
		await_greeting();
	if (peer.extended)
		send_greeting();
}

static void answer_go(void)
{
	if (read_byte("its go byte") != GO_OFFER) {
		write_byte(GO_PLAIN);
		return;
	}
	write_byte(GO_ACCEPT);
	send_greeting();
	await_greeting();
}

/* Returns once the tasks of both sides have bound their sockets. */
void peer_exchange_go(void)
{
	if (is_active_side())
		offer_go();
	else
		answer_go();
}

static noreturn void fail_with_peer(void)
{
	char reason[REASON_SIZE];

	control_read(reason, sizeof(reason), "the reason for its failure");
	control_close();
	reason[sizeof(reason) - 1] = '\0';
	die("the peer failed: %s", reason);
}

static void read_milestone(void)
{
	uint8_t byte = read_byte("the end of the run");

	if (byte == FAILURE)
		fail_with_peer();
	if (byte != peer.reached + 1)
		die("unexpected byte %#x on the control connection", byte);
	peer.reached = byte;
}

/* Sleeps until the deadline, an interrupt, or input from the peer. */
void peer_listen(uint64_t deadline)
{
	if (peer.gone || peer.reached == MILESTONE_PASSED) {
		sleep_until(deadline);
		return;
	}
	if (!control_wait(deadline))
		return;

	if (peer.extended)
		read_milestone();
	else if (is_active_side())
		read_byte("the end of the run");
	else
		peer.gone = true;
}

/* If the write fails, peer_listen() finds out why. */
void peer_tell(enum milestone milestone)
{
	uint8_t byte = milestone;

	if (peer.extended)
		control_try_write(&byte, 1);
}

void peer_tell_failure(const char *reason)
{
	char record[1 + REASON_SIZE] = { (char)FAILURE };

	snprintf(record + 1, REASON_SIZE, "%s", reason);
	if (peer.extended)
		control_try_write(record, sizeof(record));
}
