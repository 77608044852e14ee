"""The Feishu and Lark adapter, built on lark-oapi's requests, frames and cipher."""
