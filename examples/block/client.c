// SPDX-License-Identifier: MIT
/*
 * block-client SERVER PORT PASSES [DEADLINE_MS]
 *
 * This process pins one pool of buffers, and keeps the workers that share it alive.
 */
#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"
#include "worker.h"

#define POOL_BYTES (WORKERS * DEPTH * sizeof(struct block_buffer))

static void make_pool(struct client *client)
{
	/*
	 * The pool is shared memory. After fork(), a worker would write to its own copy of private
	 * memory, while the region kept the parent's pages.
	 */
	client->pool = mmap(NULL, POOL_BYTES, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (client->pool == MAP_FAILED)
		err(1, "pool");
	client->pool_fd = rds_open_address(&client->local, NULL);
	if (client->pool_fd < 0)
		die("socket");
	if (rds_region_add(client->pool_fd, client->pool, POOL_BYTES,
			   RDS_ACCESS_READ | RDS_ACCESS_WRITE, &client->pool_region))
		die("registering the pool");
}

static pid_t start_worker(const struct client *client, int number)
{
	pid_t parent = getpid(), pid = fork();

	if (pid < 0)
		err(1, "fork");
	if (pid) {
		warnx("worker %d is process %d", number, pid);
		return pid;
	}
	/* No worker outlives this process, however that ends. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		exit(1);
	run_worker(client, number);
	exit(0);
}

static void supervise(const struct client *client)
{
	pid_t workers[WORKERS], pid;
	int status;

	for (int i = 0; i < WORKERS; i++)
		workers[i] = start_worker(client, i);
	while ((pid = wait(&status)) > 0) {
		if (!status)
			continue;
		if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
			errx(1, "process %d failed", pid);
		/*
		 * The dead worker's socket has closed, which revoked its keys, so a new worker can
		 * use its buffers.
		 */
		for (int i = 0; i < WORKERS; i++)
			if (workers[i] == pid)
				workers[i] = start_worker(client, i);
	}
}

int main(int argc, char **argv)
{
	struct client client = {};

	if (argc != 4 && argc != 5)
		errx(2, "usage: block-client SERVER PORT PASSES [DEADLINE_MS]");
	client.passes = parse_number(argv[3], INT_MAX);
	client.deadline_ms = argc == 5 ? parse_number(argv[4], INT_MAX) : 1000;
	if (rds_resolve(argv[1], parse_number(argv[2], UINT16_MAX), AF_UNSPEC, &client.server) ||
	    rds_source_for(&client.server, &client.local))
		die(argv[1]);
	make_pool(&client);
	supervise(&client);
	return 0;
}
