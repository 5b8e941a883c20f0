"""This package runs visits by telephone, over Twilio, Asterisk or a plain WebSocket."""
