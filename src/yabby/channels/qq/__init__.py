"""The adapter for an official QQ bot, in direct chats and QQ groups. It is built on qqbot-agent-sdk's types."""
