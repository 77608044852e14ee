"""Servers that the tests run on loopback: fakes of online services, and real ones such as Dovecot and Django."""
