/* SPDX-License-Identifier: GPL-2.0 */
/* Writes JSON objects or arrays, each on one line of stdout. Outside an object, keys are NULL. */
#ifndef TOOLS_JSON_H
#define TOOLS_JSON_H

#include <stdbool.h>
#include <stdint.h>

void json_open(const char *key);
void json_close(void);
void json_open_array(const char *key);
void json_close_array(void);
void json_string(const char *key, const char *value);
void json_count(const char *key, uint64_t value);
void json_real(const char *key, double value);
void json_bool(const char *key, bool value);
void json_open_result(const char *error);

#endif
