"""Web Push: tells the owner's browsers of unread messages and open cards while no tab of the web app is in use."""
