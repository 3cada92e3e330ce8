import { inLanguage } from "../language.js";

export const words = inLanguage({
  en: {
    title: "Log in to Chela",
    howTo: "Run this where Chela is installed, and open the link that it prints.",
    paste: "Or paste the link here",
    logIn: "Log in",
    badLink: "This link is used or too old. Run the command again for a new one.",
    noAnswer: "Chela does not answer. Is chela serve running?",
  },
  zh: {
    title: "登录 Chela",
    howTo: "在安装了 Chela 的机器上运行这条命令，然后打开它输出的链接。",
    paste: "或者把链接粘贴到这里",
    logIn: "登录",
    badLink: "这个链接已用过或已过期。请再运行一次命令，获取新链接。",
    noAnswer: "Chela 没有响应。chela serve 在运行吗？",
  },
});
