"""The certificate of a model that was fitted elsewhere, or earlier."""

from .judging import Audit, audit, examine

__all__ = ["Audit", "audit", "examine"]
