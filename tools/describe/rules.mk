# The man page and bash's completion: templates, with the CLI's tables in place of @TABLES@.
$(BUILD)/describe: $(call objects,tools/describe) $(filter-out %/main.o,$(TOOL_OBJECTS)) \
		$(REMOTE_OBJECTS) $(BUILD)/librumprof-service.a $(BUILD)/librumprof.a
	$(LINK) $^ $(TOOL_LIBS) -o $@

$(CLI_GUIDES): $(BUILD)/%: tools/describe/%.in $(BUILD)/describe
	$(BUILD)/describe $* >$@.tables
	sed -e 's/@VERSION@/$(VERSION)/' -e '/^@TABLES@$$/{r $@.tables' -e 'd;}' $< >$@
	rm $@.tables
