# docs/start/install.md says how to use this.
name: yabby

services:
  gateway:
    build:
      context: .
      args:
        EXTRAS: ${YABBY_EXTRAS:-}
        PACKAGES: ${YABBY_PACKAGES:-}
    restart: unless-stopped
    init: true # reaps what the agent's commands leave behind
    stop_grace_period: 30s
    ports:
      - 127.0.0.1:18800:18800 # without the address, Docker opens the port to the network, past the firewall
    volumes:
      - home:/home/yabby/.yabby
      - cache:/home/yabby/.cache
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: local # which rotates

volumes:
  home:
  cache:
