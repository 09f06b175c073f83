/* SPDX-License-Identifier: GPL-2.0 */
/* Children that sleep in a call, and signals for them. */
#ifndef LIB_INTERRUPT_H
#define LIB_INTERRUPT_H

#include <signal.h>

#include "sock.h"

/* Each returns once the child is asleep. Its result will be the call's errno. */
pid_t start_sender(const struct sock *sock, const char *text);
pid_t start_reader(const struct sock *sock);
pid_t start_poller(const struct sock *sock, short event);

/* For the children that are started later. @flags are those of sigaction(). */
void catch_interrupts(int flags);

/* Returns once the child has run its handler. */
void interrupt(pid_t child);

#endif
