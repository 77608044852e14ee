"""Registers the learning feature."""

from yabby.features.feature import Feature
from yabby.features.learning.archiving import ArchiveOffers
from yabby.features.learning.offers import LearningOffers
from yabby.features.learning.own_skills import OwnSkills
from yabby.features.learning.proposals import SkillProposals
from yabby.features.learning.records import LearningRecords
from yabby.features.learning.unused import UnusedItems

# `LearningOffers` is last, since it sends the cards that the two before it have made.
FEATURE = Feature(services=[LearningRecords, OwnSkills, UnusedItems, SkillProposals, ArchiveOffers, LearningOffers])
