"""Feishu and Lark, through lark-oapi's requests, frames and cipher."""
