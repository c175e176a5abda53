# Every linter and type checker, on every file of the tree.
.PHONY: lint format
# How far the static analyzer explores each function. This is clang's default.
ANALYZER_NODES ?= 225000

sources = $(sort $(shell find . -name '.?*' -prune -o -path ./build -prune -o -path ./$(BUILD) \
	-prune -o -type f \( -false $(foreach suffix,$(1),-o -name '*.$(suffix)') \) -printf '%P\n'))

lint:
	@tools/setup.sh build test lint
	@clang-format --dry-run --Werror $(call sources,c h cc cpp)
	@$(MAKE) -s lint-page
	@shellcheck .ci/run $(call sources,sh)
	@$(PYTHON) -m flake8 $(call sources,py)
	@$(foreach file,$(filter-out tests/%,$(call sources,py)),$(PYTHON) -m mypy --strict $(file) &&) true
	@$(MAKE) $(QUIETLY) -k -O BUILD=$(BUILD)/lint WERROR=1 \
		$(patsubst %.c,$(BUILD)/lint/obj/%.tidy,$(filter-out $(DARWIN_SOURCES) $(ARM64_SOURCES) $(MUSL_SOURCES),$(call sources,c)))
	@$(MAKE) $(QUIETLY) BUILD=$(BUILD)/lint WERROR=1 $(BUILD)/lint/rumprof.bash
	@shellcheck $(BUILD)/lint/rumprof.bash
	@$(MAKE) $(QUIETLY) -k -O lint-darwin lint-arm64 lint-musl

# Through its object, a file is checked again only when it or one of its headers has changed.
# Users build the product with clang too, whose warnings differ from gcc's.
$(BUILD)/obj/%.tidy: %.c $(BUILD)/obj/%.o .clang-tidy
	clang-tidy --quiet $< -- -std=c11 $(INCLUDES) $(CPPFLAGS) -fno-caret-diagnostics \
		$(if $(filter tests/% bench/% examples/%,$<),,$(filter-out -Werror,$(WARNINGS))) \
		-Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES)
	touch $@

format:
	clang-format -i $(call sources,c h cc cpp)
