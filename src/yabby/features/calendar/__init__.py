"""The `calendar` tool, over ICS feeds and CalDAV."""
