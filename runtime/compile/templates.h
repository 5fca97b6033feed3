/* The files of templates/, embedded at build time. */
#ifndef KST_COMPILE_TEMPLATES_H
#define KST_COMPILE_TEMPLATES_H

typedef struct kst_template {
  const char *name, *text;
} kst_template;

/* Ends with a null name. */
extern const kst_template kst_templates[];

#endif
