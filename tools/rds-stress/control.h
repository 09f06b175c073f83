/* SPDX-License-Identifier: GPL-2.0 */
/* The TCP connection between the two sides. A failure is fatal. */
#ifndef STRESS_CONTROL_H
#define STRESS_CONTROL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void control_connect(void);
void control_accept(void);
void control_close(void);
void control_read(void *data, size_t size, const char *what);
void control_write(const void *data, size_t size);
bool control_try_write(const void *data, size_t size);
bool control_wait(uint64_t deadline);
int control_peek(void);

#endif
