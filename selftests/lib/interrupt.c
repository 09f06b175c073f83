// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <unistd.h>

#include "interrupt.h"
#include "memory.h"

static volatile sig_atomic_t *caught;

pid_t start_sender(const struct sock *sock, const char *text)
{
	pid_t child = child_start();

	if (!child)
		_exit(error_of(send_bytes(sock, text, strlen(text), 0)));
	child_wait_asleep(child);
	return child;
}

pid_t start_reader(const struct sock *sock)
{
	pid_t child = child_start();

	if (!child)
		_exit(error_of(recv(sock->fd, NULL, 0, 0)));
	child_wait_asleep(child);
	return child;
}

pid_t start_poller(const struct sock *sock, short event)
{
	pid_t child = child_start();

	if (!child) {
		wait_ready(sock, event);
		_exit(0);
	}
	child_wait_asleep(child);
	return child;
}

static void note(int number)
{
	*caught = true;
}

void catch_interrupts(int flags)
{
	struct sigaction action = { .sa_handler = note, .sa_flags = flags };

	caught = (sig_atomic_t *)shared_pages(sizeof(*caught));
	must(sigaction(SIGUSR1, &action, NULL));
}

void interrupt(pid_t child)
{
	*caught = false;
	must(kill(child, SIGUSR1));
	wait_until(*caught);
}
