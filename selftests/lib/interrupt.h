/* SPDX-License-Identifier: GPL-2.0 */
/* Starts children that block in a system call, and interrupts them with a signal. */
#ifndef LIB_INTERRUPT_H
#define LIB_INTERRUPT_H

#include <signal.h>

#include "sock.h"

/* Each returns once the child is asleep. The child exits with its call's errno, or 0. */
pid_t start_sender(const struct sock *sock, const char *text);
pid_t start_reader(const struct sock *sock);
pid_t start_poller(const struct sock *sock, short event);

/* Installs a signal handler, which later children inherit. @flags are those of sigaction(). */
void catch_interrupts(int flags);

/* Signals @child, and returns once it has run its handler. */
void interrupt(pid_t child);

#endif
