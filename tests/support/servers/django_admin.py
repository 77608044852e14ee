"""Django's real admin on loopback, in a process of its own. The address begins with the language, as in /de/admin/."""

import sqlite3
import subprocess
import sys
from contextlib import closing

USER, PASSWORD = "keeper", "example-admin-password"

urlpatterns = []


class DjangoAdmin:
    def __init__(self, folder):
        self._database = folder / "admin.db"
        self._process = subprocess.Popen([sys.executable, __file__, self._database], stdout=subprocess.PIPE)
        self.address = f"127.0.0.1:{int(self._process.stdout.readline())}"
        self.url = f"http://{self.address}"

    def sql(self, statement):
        with closing(sqlite3.connect(self._database)) as database, database:
            return database.execute(statement).fetchall()

    def count(self, table="auth_group"):
        return self.sql(f"select count(*) from {table}")[0][0]

    def fill(self):
        """Reset the database to 100 groups, of which the first has one member."""
        self.sql("delete from auth_user_groups")
        self.sql("delete from auth_group")
        self.sql("insert into auth_group values " + ", ".join(f"({n}, 'Club {n}')" for n in range(1, 101)))
        self.sql("insert into auth_user_groups values (1, 1, 1)")

    def close(self):
        self._process.terminate()
        self._process.communicate()


def _serve(database):
    import django
    from django.conf import settings

    contrib = "django.contrib"
    processors = ["django.template.context_processors.request", f"{contrib}.auth.context_processors.auth"]
    settings.configure(
        SECRET_KEY="example",
        ALLOWED_HOSTS=["127.0.0.1"],
        ROOT_URLCONF=__name__,
        STATIC_URL="/static/",
        PASSWORD_HASHERS=[f"{contrib}.auth.hashers.MD5PasswordHasher"],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": database}},
        INSTALLED_APPS=[f"{contrib}.{x}" for x in ("admin", "auth", "contenttypes", "sessions", "messages")],
        MIDDLEWARE=[
            f"{contrib}.sessions.middleware.SessionMiddleware",
            "django.middleware.locale.LocaleMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            f"{contrib}.auth.middleware.AuthenticationMiddleware",
            f"{contrib}.messages.middleware.MessageMiddleware",
        ],
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "APP_DIRS": True,
                "OPTIONS": {"context_processors": processors},
            }
        ],
    )
    django.setup()

    from django.conf.urls.i18n import i18n_patterns
    from django.contrib import admin
    from django.contrib.auth.models import Group, User
    from django.contrib.staticfiles.handlers import StaticFilesHandler
    from django.core.management import call_command
    from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
    from django.core.wsgi import get_wsgi_application
    from django.urls import path

    class Members(admin.TabularInline):
        model, extra = User.groups.through, 0

    admin.site.unregister(Group)
    admin.site.register(Group, inlines=[Members], search_fields=["name"], list_filter=["user__is_staff"])
    urlpatterns.extend(i18n_patterns(path("admin/", admin.site.urls)))
    call_command("migrate", verbosity=0)
    User.objects.create_superuser(USER, password=PASSWORD)
    server = ThreadedWSGIServer(("127.0.0.1", 0), WSGIRequestHandler)
    server.set_app(StaticFilesHandler(get_wsgi_application()))
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    _serve(sys.argv[1])
