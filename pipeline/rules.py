"""The versions of torchscrub's rules. Raise one in the commit that changes what its rules conclude.

They are numbers and not digests of the code, so that moving or renaming code redoes nothing.
"""

# From an issue and its runs to a finding: reading, repairs, symptoms, verdicts and their sentences. Once it is raised,
# earlier findings can be neither approved nor posted, and the next sweep redoes them from the stored runs.
FINDING_RULES = 3

# From a finding to a proposal: its actions, its comment, and whether it is preselected. Once it is raised, the
# proposals that wait are drafted again.
PROPOSAL_RULES = 3
