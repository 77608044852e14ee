"""WeCom (企业微信), as an intelligent bot on its long connection."""
