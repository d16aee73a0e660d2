import os

from django.core.wsgi import get_wsgi_application

from leaderboard.config import SETTINGS_MODULE

os.environ.setdefault("DJANGO_SETTINGS_MODULE", SETTINGS_MODULE)
application = get_wsgi_application()
