// SPDX-License-Identifier: GPL-2.0
/* An index of a socket's unacknowledged messages by token, so that RDS_CANCEL_TOKEN need not search
 * the whole outbox. Programs choose the tokens, and may give the same one to many messages.
 */
#include "memory/transfer.h"
#include "socket/sock.h"

/* The distinct tokens of a message's transfer, atomic and receipt. They are copied here because an
 * operation can complete, and be freed, before its message. The message owns this struct, and the
 * nodes are under its socket's lock.
 */
struct rds_tokens {
	unsigned int count;
	struct rds_token {
		struct rb_node node;
		u64 value;
		struct rds_message *msg;
	} token[];
};

static struct rds_token *rds_token_of(const struct rb_node *node)
{
	return rb_entry(node, struct rds_token, node);
}

/* Call this once the operations and the receipt are attached to @msg. A token of 0 means none. */
int rds_tokens_create(struct rds_message *msg)
{
	u64 all[] = {
		msg->transfer ? msg->transfer->token : 0,
		msg->atomic ? msg->atomic->token : 0,
		msg->receipt ? msg->receipt->token : 0,
	};
	struct rds_tokens *tokens;
	unsigned int i, count = 0;

	/* Move the distinct tokens to the front. At most two are there to compare with. */
	for (i = 0; i < ARRAY_SIZE(all); i++) {
		if (!all[i])
			continue;
		if (count && (all[i] == all[0] || all[i] == all[count - 1]))
			continue;
		all[count++] = all[i];
	}
	if (!count)
		return 0;

	tokens = kmalloc(struct_size(tokens, token, count), GFP_KERNEL_ACCOUNT);
	if (!tokens)
		return -ENOMEM;
	tokens->count = count;
	for (i = 0; i < count; i++)
		tokens->token[i] = (struct rds_token) { .value = all[i], .msg = msg };
	msg->tokens = tokens;
	msg->truesize += struct_size(tokens, token, count);
	return 0;
}

/* A token is inserted after any equal ones, so that their messages are found oldest first. */
static bool rds_token_is_before(struct rb_node *a, const struct rb_node *b)
{
	return rds_token_of(a)->value < rds_token_of(b)->value;
}

void rds_tokens_insert(struct rds_sock *rs, struct rds_message *msg)
{
	unsigned int i;

	lockdep_assert_held(&rs->lock);
	for (i = 0; msg->tokens && i < msg->tokens->count; i++)
		rb_add(&msg->tokens->token[i].node, &rs->outbox.tokens, rds_token_is_before);
}

void rds_tokens_remove(struct rds_sock *rs, struct rds_message *msg)
{
	unsigned int i;

	lockdep_assert_held(&rs->lock);
	for (i = 0; msg->tokens && i < msg->tokens->count; i++)
		rb_erase(&msg->tokens->token[i].node, &rs->outbox.tokens);
}

static int rds_token_compare(const void *value, const struct rb_node *node)
{
	u64 wanted = *(const u64 *)value, found = rds_token_of(node)->value;

	return (wanted > found) - (wanted < found);
}

/* Moves the messages that have the token @value from the outbox to the end of @chosen. */
void rds_tokens_collect(struct rds_sock *rs, u64 value, struct list_head *chosen)
{
	struct rb_node *node;

	lockdep_assert_held(&rs->lock);
	rb_for_each(node, &value, &rs->outbox.tokens, rds_token_compare)
		list_move_tail(&rds_token_of(node)->msg->sender_node, chosen);
}
