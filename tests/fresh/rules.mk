# The README's commands and the packages, in minimal Debian roots. See docs/internals/releasing.md.
SUITES ?= bookworm trixie

.PHONY: test-fresh
test-fresh: dist
	@tools/setup.sh fresh
	@set -e; for suite in $(SUITES); do tests/fresh/run.sh $$suite $(TARBALL); done
