#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
#   lint.sh [style|modules|shell|python|lua]...     by default, all of them
set -euo pipefail
shopt -s inherit_errexit

cd "$(dirname "$(realpath "$0")")/.."

# These rules of checkpatch's make sense only inside the kernel.
user_space_exceptions=(
	PREFER_KERNEL_TYPES            # there is no u32,
	PREFER_DEFINED_ATTRIBUTE_MACRO # no __packed or __printf,
	BIT_MACRO                      # no BIT(),
	STRCPY STRNCPY                 # no strscpy()
	SSCANF_TO_KSTRTO               # and no kstrtoint()
	CAMELCASE                      # the C library has PRIu64 and _Atomic
	VOLATILE                       # signal handlers need volatile sig_atomic_t
	LONG_LINE_STRING               # messages stay whole, as it lets printk()'s
	# As kselftest's own do, a macro may define a whole fixture.
	MULTISTATEMENT_MACRO_USE_DO_WHILE MACRO_ARG_REUSE
)

# Trace events are written in a language of macros, with the kernel's own layout for it.
trace_exceptions=(
	COMPLEX_MACRO MACRO_ARG_REUSE MACRO_ARG_UNUSED TRAILING_SEMICOLON
	OPEN_ENDED_LINE PARENTHESIS_ALIGNMENT
)

sources() {
	git ls-files --cached --others --exclude-standard -- "$@"
}

# Prints the files whose first line matches $1; many scripts have no suffix.
scripts() {
	local -a files

	mapfile -t files < <(sources)
	awk -v want="$1" '$0 ~ want { print FILENAME } { nextfile }' "${files[@]}"
}

# Checks the files named on standard input.
checkpatch() {
	local source

	source=$(selftests/vm/kernel.sh source)
	xargs -r -n 8 -P "$(nproc)" "$source/scripts/checkpatch.pl" --no-tree --strict \
		--quiet --terse --no-summary --show-types "$@" --file
}

lint_style() {
	local compat=net/rds/compat.h traces='net/*trace*.h' status=0
	local -a sysctls

	mapfile -t sysctls < <(git grep -l 'struct ctl_table ' -- net ":!$compat")
	sources 'net/*.[ch]' 'include/*.h' ":!$compat" ":!$traces" "${sysctls[@]/#/:!}" |
		checkpatch || status=1
	# register_net_sysctl() takes no constant table on older kernels.
	sources "${sysctls[@]}" | checkpatch --ignore=CONST_STRUCT || status=1
	sources "$traces" | checkpatch "${trace_exceptions[@]/#/--ignore=}" || status=1
	# Comparing kernel versions, and standing in for what they lack, is that header's job.
	sources $compat | checkpatch --ignore=LINUX_VERSION_CODE,CONSTANT_COMPARISON \
		--ignore=CONST_STRUCT,MACRO_ARG_UNUSED || status=1
	sources 'lib/*.[ch]' 'tools/*.[ch]' 'examples/*.[ch]' 'selftests/*.[ch]' |
		checkpatch "${user_space_exceptions[@]/#/--ignore=}" || status=1
	return $status
}

# A clean build is silent, so any output fails: also Kbuild's, if it skips sparse.
lint_build() {
	local kernel=$1 folder output status=0
	shift

	folder=$(selftests/vm/kernel.sh "$kernel") || return
	rm -rf "build/lint/$kernel"
	output=$(scripts/build-modules.sh "$folder/build" "build/lint/$kernel" "$@" 2>&1) || status=1
	if [ -n "$output" ]; then
		printf 'on Linux %s:\n%s\n' "$kernel" "$output"
		status=1
	fi
	return $status
}

# Debian's sparse is too old for the headers of 7.3.
lint_modules() {
	local status=0

	lint_build 7.3 W=1 || status=1
	lint_build 6.1 W=1 C=1 || status=1
	return $status
}

lint_shell() {
	{
		scripts '^#!.*sh$'
		sources '*.sh' '*.bash' 'tools/completion/*'
	} | sort -u | xargs shellcheck --external-sources --source-path=SCRIPTDIR
}

lint_python() {
	local script status=0

	# One at a time, since two programs may share a name. Each brings in its modules.
	for script in $(scripts '^#!.*python'); do
		MYPYPATH=selftests /usr/bin/mypy --strict --no-error-summary \
			--cache-dir build/lint/mypy "$script" || status=1
	done
	return $status
}

lint_lua() {
	sources '*.lua' | xargs -r luacheck --quiet --no-color
}

(($#)) || set -- style modules shell python lua
failed=()
for check; do
	echo "lint: $check"
	"lint_$check" || failed+=("$check")
done
if ((${#failed[@]})); then
	echo "lint failed: ${failed[*]}"
	exit 1
fi
echo "lint: clean"
