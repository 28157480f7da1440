"""Firefox's translation models, and any others that lie in Marian's own files (Junczys-Dowmunt et al. 2018).

`importing.py` is the way in. `folder.py` finds the files, and `binary.py` and `npz.py` read the two formats of weights.
`options.py` and `names.py` turn Marian's configuration and tensors into ours, and back for an export.
"""

from nmt.families.base import Family
from nmt.families.firefox.vocabulary import FirefoxVocabulary

# Firefox searches greedily, but the paper's beam translates better, and gives alternatives. Mozilla's recipes divide
# a score by the whole length, and this α comes closest to that.
BEAM, ALPHA = 4, 1.0


class Firefox(Family):
    title = "Firefox"
    vocabulary_class = FirefoxVocabulary
