// SPDX-License-Identifier: GPL-2.0
/* A socket's unacknowledged messages by their tokens, so that RDS_CANCEL_TOKEN costs the same
 * however many are queued. Programs choose the tokens, and may use one many times.
 */
#include "memory/transfer.h"
#include "socket/sock.h"

/* The distinct tokens of a message's transfer, atomic and receipt. They are copies, since those
 * may leave the message first. The message owns this; the nodes are under its socket's lock.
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

/* Call when @msg has all that it will carry. A token of 0 is none. */
int rds_tokens_create(struct rds_message *msg)
{
	u64 all[] = {
		msg->transfer ? msg->transfer->token : 0,
		msg->atomic ? msg->atomic->token : 0,
		msg->receipt ? msg->receipt->token : 0,
	};
	struct rds_tokens *tokens;
	unsigned int i, count = 0;

	for (i = 0; i < ARRAY_SIZE(all); i++)
		if (all[i] && (!count || (all[i] != all[0] && all[i] != all[count - 1])))
			all[count++] = all[i];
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

/* Equal tokens go behind each other, so that their messages are found oldest first. */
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
void rds_tokens_choose(struct rds_sock *rs, u64 value, struct list_head *chosen)
{
	struct rb_node *node;

	lockdep_assert_held(&rs->lock);
	rb_for_each(node, &value, &rs->outbox.tokens, rds_token_compare)
		list_move_tail(&rds_token_of(node)->msg->sender_node, chosen);
}
