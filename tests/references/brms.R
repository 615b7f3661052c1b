# Fit an entry of ../fixtures/reference.json again, from the model that is recorded there, and
# print brms's summary beside the recorded figures.
#
#     python -c "import pymc_glms as pg; pg.get_model('m10.3').data.to_csv('rows.csv')"
#     Rscript references/brms.R chimpanzees.partner rows.csv      # From the folder tests.
#
# A third argument of "code" prints the Stan program instead. The two entries with an R2 prior
# need rstanarm. The two that have no formula are in books/rethinking.py.

suppressPackageStartupMessages(library(brms))

DISTRIBUTIONS <- c(
  Normal = "normal", StudentT = "student_t", Logistic = "logistic", Exponential = "exponential",
  Gamma = "gamma", InverseGamma = "inv_gamma", LogNormal = "lognormal", Uniform = "uniform",
  LKJ = "lkj", Dirichlet = "dirichlet", Horseshoe = "horseshoe"
)

read_rows <- function(path) {
  rows <- read.csv(path)
  for (name in intersect(c("actor", "career"), names(rows))) rows[[name]] <- factor(rows[[name]])
  if ("actor" %in% names(rows)) rows$treatment <- factor(1 + rows$prosoc_left + 2 * rows$condition)
  if ("edu_norm" %in% names(rows)) rows$edu <- round(7 * rows$edu_norm)
  rows
}

# The recorded formulas, in brms's spelling.
as_brms <- function(entry) {
  text <- sub("^p\\((\\w+), (\\w+)\\)", "\\1 | trials(\\2)", entry$formulas)
  text <- sub("^c\\(", "mvbind(", sub("ar\\(year\\)", "ar(year, cov = TRUE)", text))
  formulas <- lapply(sub("\\bbs\\(", "splines::bs(", text), as.formula)
  family <- do.call(brmsfamily, c(list(entry$family), link = entry$link))
  if (any(grepl("mi\\(", text))) return(bf(formulas[[1]]) + bf(formulas[[2]]) + set_rescor(FALSE))
  options <- list(family = family, nl = isTRUE(entry$nonlinear), center = !isFALSE(entry$center))
  formula <- do.call(bf, c(formulas, options))
  if (is.mvbrmsformula(formula)) formula + set_rescor(FALSE) else formula
}

# Each recorded key becomes a prior for every row of brms's own table that it covers.
as_priors <- function(entry, table) {
  main <- gsub("_", "", sub(" .*", "", entry$formulas[1]))
  is_shared <- table$resp %in% c(main, "admit", "reject") | startsWith(table$dpar, "mu")
  owner <- ifelse(is_shared, "", paste0(table$resp, table$dpar, table$nlpar))
  own <- ifelse(table$coef == "", sub("^b$", "slopes", table$class), table$coef)
  if (entry$family %in% c("cumulative", "sratio")) own[own == "Intercept"] <- "cutpoints"
  own[own == "moedu"] <- "mo(edu)"
  own[table$class == "simo"] <- "mo(edu)_share"
  # A bound must be set on a whole class, so a non-linear parameter's one prior goes there.
  is_nonlinear <- table$nlpar != ""
  keys <- ifelse(owner == "", own, paste0(owner, "_", own))
  alone <- is_nonlinear & !keys %in% names(entry$priors)
  keys[alone] <- paste0(owner[alone], "_Intercept")
  usable <- table$group == "" & (table$coef == "" | table$class %in% c("b", "simo") & !is_nonlinear)
  stopifnot(names(entry$priors) %in% keys[usable])
  for (at in which(usable & keys %in% names(entry$priors))) {
    text <- sub("^HalfCauchy\\(", "cauchy(0, ", entry$priors[[keys[at]]])
    kind <- sub("\\(.*", "", text)
    if (kind %in% names(DISTRIBUTIONS)) text <- sub(kind, DISTRIBUTIONS[[kind]], text)
    table$prior[at] <- if (kind == "Flat") "" else text
    table$source[at] <- "user"
    if (is_nonlinear[at] && kind != "Normal") table$lb[at] <- "0"
    if (is_nonlinear[at] && kind == "Uniform") table$ub[at] <- "1"
  }
  table
}

refit <- function(entry, rows, code_only = FALSE) {
  if (identical(entry$priors$slopes, "R2(0.3)")) {
    return(rstanarm::stan_polr(
      factor(vote) ~ value, rows,
      method = if (is.null(entry$link)) "logistic" else entry$link,
      prior = rstanarm::R2(0.3, "mean"), iter = entry$draws / 2, seed = 1
    ))
  }
  formula <- as_brms(entry)
  priors <- as_priors(entry, default_prior(formula, rows))
  if (code_only) return(stancode(formula, rows, prior = priors))
  brm(
    formula, rows,
    prior = priors, warmup = 1000, iter = 1000 + entry$draws / 4, seed = 1, refresh = 0,
    control = list(adapt_delta = 0.95)
  )
}

if (sys.nframe() == 0) {
  arguments <- commandArgs(trailingOnly = TRUE)
  entry <- jsonlite::fromJSON("fixtures/reference.json")[[arguments[1]]]
  print(refit(entry, read_rows(arguments[2]), identical(arguments[3], "code")), digits = 4)
  print(t(sapply(entry$posterior, unlist)))
}
