"""WeChat's ClawBot, through the iLink protocol that Tencent's package `@tencent-weixin/openclaw-weixin` speaks."""
