#' # Counting: proportions and tables
#'
#' Run each line, and answer the question under it before you go on. For every result, write down the estimate and
#' its interval first, and the p-value last.
#'
#' ## One proportion
#'
#' A coin shows heads in 65 of 100 tosses. Counts can be typed in, with no file.

65 of 100 ~ 1

#' 1. Is the coin fair? Which chances of heads could you still believe?
#'
#' A new treatment causes no side effect in any of 20 patients.

0 of 20 ~ 1, null=0.1, test=exact, alternative=less

#' 2. Have we shown that side effects are rarer than one in ten? How many patients would it take? Try 30.
#'
#' ## Do the counts fit a theory?
#'
#' Mendel's theory gives four kinds of pea in the ratio 9 : 3 : 3 : 1. These are his counts, from 1866.

data """
pea,n
round yellow,315
round green,108
wrinkled yellow,101
wrinkled green,32
"""
let pea = factor(pea, levels=["round yellow", "round green", "wrinkled yellow", "wrinkled green"])

pea ~ 1, freq=n, null=[9, 3, 3, 1] / 16

#' 3. Does a large p-value prove the theory? What does the interval of Cohen's w add?
#'
#' ## Two factors
#'
#' Hair and eye colour of 592 statistics students: `HairEyeColor` from R's `datasets` (GPL-2 or GPL-3).

data "data/hair_eye.csv"

eye ~ hair, freq=n

#' 4. The test says only that the two are related. Use the residuals to say how: look for those beyond 2 or -2.
#'
#' ## Two groups, and a third variable
#'
#' Applicants to the six largest graduate departments at Berkeley in 1973: `UCBAdmissions` from R's `datasets`.

data "data/admissions.csv"

admit ~ gender, freq=n, event="Admitted"

#' 5. Put the risk difference, the risk ratio and the odds ratio each into a sentence. Why do the ratios differ?

admit ~ gender | dept, freq=n, event="Admitted"

#' 6. In which departments were men more likely to be admitted? Use the next two tables to explain how this can be
#'    true together with your answer to 5. It is called Simpson's paradox.

admit ~ dept, freq=n, event="Admitted"
dept ~ gender, freq=n

#' ## The same people twice
#'
#' A made-up class of 60 takes a test before and after a week of revision.

data """
before,after,n
fail,fail,14
fail,pass,15
pass,fail,4
pass,pass,27
"""

[before, after] ~ 1, freq=n

#' 7. Only 19 students decide the test. Which are they? Why would two independent groups be the wrong analysis?
